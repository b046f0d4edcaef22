//! The functions and operators of each [`Extension`]. They are not among the built-in families, so
//! their names stay free for users until the extension is created.

mod crypt;
mod digests;
mod trigrams;
mod unaccent;
mod uuids;

use crate::expr::{Extension, Function};

pub(in crate::expr) fn families_of(extension: Extension) -> &'static [&'static [Function]] {
    static PGCRYPTO: &[&[Function]] = &[crypt::FUNCTIONS, digests::FUNCTIONS];
    match extension {
        Extension::PgTrgm => std::slice::from_ref(&trigrams::FUNCTIONS),
        Extension::Pgcrypto => PGCRYPTO,
        Extension::Unaccent => std::slice::from_ref(&unaccent::FUNCTIONS),
        Extension::UuidOssp => std::slice::from_ref(&uuids::FUNCTIONS),
        // The functions of `citext` overload built-in ones, and only that type reaches them.
        Extension::BtreeGin
        | Extension::BtreeGist
        | Extension::Citext
        | Extension::PgStatStatements
        | Extension::Plpgsql => &[],
    }
}
