//! Random numbers and UUIDs.

use crate::expr::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("random", &[], FLOAT8, |_| ok(rand::random::<f64>())).volatile(),
    scalar("gen_random_uuid", &[], UUID, random_uuid).volatile(),
];

pub(super) fn random_uuid(_: &Call) -> Result<Datum> {
    Ok(Datum::Uuid(uuid::Uuid::new_v4().into_bytes()))
}
