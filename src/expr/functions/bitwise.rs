//! Bit operators on integers. Shifts wrap, and a smallint shifts as an integer does.

use crate::expr::prelude::*;

macro_rules! bit_operators {
    ($($ty:ident: $read:ident as $native:ty, shifted as $shifted:ty;)+) => {&[$(
        scalar("&", &[$ty, $ty], $ty, |call| ok(call.$read(0)? & call.$read(1)?)).infallible(),
        scalar("|", &[$ty, $ty], $ty, |call| ok(call.$read(0)? | call.$read(1)?)).infallible(),
        scalar("#", &[$ty, $ty], $ty, |call| ok(call.$read(0)? ^ call.$read(1)?)).infallible(),
        scalar("~", &[$ty], $ty, |call| ok(!call.$read(0)?)).infallible(),
        scalar("<<", &[$ty, INT4], $ty, |call| {
            ok(<$shifted>::from(call.$read(0)?).wrapping_shl(distance(call)?) as $native)
        })
        .infallible(),
        scalar(">>", &[$ty, INT4], $ty, |call| {
            ok(<$shifted>::from(call.$read(0)?).wrapping_shr(distance(call)?) as $native)
        })
        .infallible(),
    )+]};
}

pub(super) static FUNCTIONS: &[Function] = bit_operators! {
    INT2: int2 as i16, shifted as i32;
    INT4: int4 as i32, shifted as i32;
    INT8: int8 as i64, shifted as i64;
};

fn distance(call: &Call) -> Result<u32> {
    call.int4(1).map(i32::cast_unsigned)
}
