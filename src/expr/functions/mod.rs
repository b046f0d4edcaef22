//! The built-in functions and operators, one family to a file.

mod acl;
mod advisory;
mod arithmetic;
mod array;
mod bitwise;
mod bytea;
mod catalog;
mod checks;
mod citext;
mod conditional;
mod datetime;
mod encoding;
mod enums;
pub(super) mod extensions;
mod format;
mod introspection;
mod joins;
pub(super) mod json;
mod like;
mod mac;
mod math;
mod network;
mod numeric;
mod partitions;
mod privilege;
mod random;
mod range;
mod regexp;
mod series;
mod server;
mod session;
mod size;
mod string;
mod subscript;
mod template;
mod transaction_id;
mod trigonometry;
mod type_facts;

pub use size::pretty_size;

use super::Function;

pub(super) static FAMILIES: &[&[Function]] = &[
    acl::FUNCTIONS,
    advisory::FUNCTIONS,
    advisory::LOCKS,
    privilege::FUNCTIONS,
    arithmetic::FLOAT_OPERATORS,
    arithmetic::FUNCTIONS,
    arithmetic::INTEGER_OPERATORS,
    array::FUNCTIONS,
    bitwise::FUNCTIONS,
    bytea::FUNCTIONS,
    catalog::FUNCTIONS,
    checks::FUNCTIONS,
    citext::FUNCTIONS,
    conditional::FUNCTIONS,
    datetime::clock::FUNCTIONS,
    datetime::construct::FUNCTIONS,
    datetime::extract::FUNCTIONS,
    datetime::operators::FUNCTIONS,
    datetime::period::FUNCTIONS,
    datetime::timetz::FUNCTIONS,
    datetime::truncate::FUNCTIONS,
    encoding::FUNCTIONS,
    enums::FUNCTIONS,
    format::FUNCTIONS,
    introspection::FUNCTIONS,
    joins::FUNCTIONS,
    like::FUNCTIONS,
    mac::FUNCTIONS,
    math::FUNCTIONS,
    network::FUNCTIONS,
    numeric::FUNCTIONS,
    partitions::FUNCTIONS,
    random::FUNCTIONS,
    range::construct::FUNCTIONS,
    range::operators::COMBINATIONS,
    range::operators::TESTS,
    range::FUNCTIONS,
    regexp::FUNCTIONS,
    series::FUNCTIONS,
    server::FUNCTIONS,
    session::FUNCTIONS,
    size::FUNCTIONS,
    string::FUNCTIONS,
    subscript::FUNCTIONS,
    template::FUNCTIONS,
    transaction_id::FUNCTIONS,
    trigonometry::FUNCTIONS,
    type_facts::FUNCTIONS,
];
