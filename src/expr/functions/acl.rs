//! Access lists. An item is text in the form `grantee=privileges/grantor`, with no grantee for PUBLIC.

use crate::expr::prelude::*;
use crate::types::RegKind;

const PRIVILEGES: &[(char, &str)] = &[
    ('a', "INSERT"),
    ('r', "SELECT"),
    ('w', "UPDATE"),
    ('d', "DELETE"),
    ('D', "TRUNCATE"),
    ('x', "REFERENCES"),
    ('t', "TRIGGER"),
    ('X', "EXECUTE"),
    ('U', "USAGE"),
    ('C', "CREATE"),
    ('T', "TEMPORARY"),
    ('c', "CONNECT"),
];

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("acldefault", &[CHAR, OID], TEXT_ARRAY, default_list).stable(),
    set("aclexplode", &[TEXT_ARRAY], &[OID, OID, TEXT, BOOL], explode)
        .columns(&["grantor", "grantee", "privilege_type", "is_grantable"])
        .stable(),
];

/// What a NULL list means for a kind of object.
fn default_list(call: &Call) -> Result<Datum> {
    let (of_public, of_owner) = match call.text(0)? {
        "c" => ("", ""),
        "r" => ("", "arwdDxt"),
        "s" => ("", "rwU"),
        "n" => ("", "UC"),
        "d" => ("Tc", "CTc"),
        "f" => ("X", "X"),
        "l" | "T" => ("U", "U"),
        "F" | "S" => ("", "U"),
        "L" => ("", "rw"),
        "t" => ("", "C"),
        kind => bail!(InvalidParameterValue, "unrecognized object type abbreviation: {kind}"),
    };
    let id = call.oid(1)?;
    let owner = call.session()?.reg_name(RegKind::Role, id).unwrap_or_else(|| id.to_string());
    let grants = [("", of_public), (&owner, of_owner)].into_iter().filter(|(_, it)| !it.is_empty());
    let items = grants.map(|(grantee, letters)| format!("{grantee}={letters}/{owner}").into());
    Ok(Datum::array(items.collect()))
}

fn explode(call: &Call) -> Result<Rows> {
    let role = |name: &str| match name {
        "" => Ok(Datum::Oid(0)),
        _ if name.starts_with('"') => call.session()?.reg_oid(RegKind::Role, name).map(Datum::Oid),
        // Capitals need no quotes in an item, but they do in SQL.
        _ => call.session()?.reg_oid(RegKind::Role, &format!("\"{name}\"")).map(Datum::Oid),
    };
    let mut rows = Vec::new();
    for item in call.array(0)?.items.iter().filter_map(Datum::as_str) {
        let parts =
            split_unquoted(item, '=').and_then(|(to, rest)| Some((to, rest.split_once('/')?)));
        let Some((grantee, (letters, grantor))) = parts else {
            bail!(InvalidTextRepresentation, "invalid access list item: \"{item}\"");
        };
        let (grantor, grantee) = (role(grantor)?, role(grantee)?);
        for (letter, name) in PRIVILEGES.iter().filter(|(letter, _)| letters.contains(*letter)) {
            let is_grantable = letters.contains(&format!("{letter}*"));
            rows.push(Ok(vec![
                grantor.clone(),
                grantee.clone(),
                (*name).into(),
                is_grantable.into(),
            ]));
        }
    }
    Ok(Box::new(rows.into_iter()))
}

fn split_unquoted(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut places = text.match_indices(separator).map(|(place, _)| place);
    let place = places.find(|place| text[..*place].matches('"').count().is_multiple_of(2))?;
    Some((&text[..place], &text[place + 1..]))
}
