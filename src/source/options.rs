//! The options of CREATE SOURCE and ALTER SOURCE SET.

use std::collections::BTreeMap;

use crate::catalog::{Catalog, OptionValue, Source};
use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_SOURCE_OPTION_BYTES;
use crate::parser::{GivenValue, SourceOption};
use crate::remote::{Address, without_password};
use crate::types::{MAX_NAME_BYTES, parse_bool, quote_identifier, quote_literal};

pub type Options = BTreeMap<String, OptionValue>;

const CONNECTOR: &str = "postgres-cdc";
pub const SLOT: &str = "slot.name";
pub const PUBLICATION: &str = "publication.name";

/// Each option's canonical name, and its other spelling, which is that of a sink or of libpq.
const NAMES: [(&str, &str); 15] = [
    ("connector", ""),
    ("url", ""),
    ("hostname", "host"),
    ("port", ""),
    ("username", "user"),
    ("password", ""),
    ("database.name", "database"),
    ("schema.name", "schema"),
    (SLOT, ""),
    (PUBLICATION, ""),
    ("publication.create.enable", ""),
    ("ssl.mode", "sslmode"),
    ("ssl.root.cert", "sslrootcert"),
    ("auto.schema.change", ""),
    ("source_rate_limit", ""),
];

/// The options that override a part of the URL, with libpq's name for that part.
const ADDRESS_PARTS: [(&str, &str); 7] = [
    ("hostname", "host"),
    ("port", "port"),
    ("username", "user"),
    ("password", "password"),
    ("database.name", "dbname"),
    ("ssl.mode", "sslmode"),
    ("ssl.root.cert", "sslrootcert"),
];

/// A source's options, checked and with their secrets looked up.
#[derive(Clone)]
pub struct Config {
    pub address: Address,
    /// The schema of an upstream table whose name has none.
    pub schema: String,
    pub slot: String,
    pub publication: String,
    pub may_publish: bool,
    pub follows_schema: bool,
    /// Changes a second.
    pub rate_limit: Option<u64>,
}

/// Applies the options of a statement. DEFAULT removes one.
pub fn merge(options: &mut Options, given: &[SourceOption], catalog: &Catalog) -> Result<()> {
    let mut seen = Vec::new();
    for SourceOption { name, value } in given {
        let Some((name, _)) = NAMES.iter().find(|(own, other)| own == name || other == name) else {
            let known = NAMES.map(|(name, _)| name).join(", ");
            let error = sql_error!(InvalidParameterValue, "unknown option \"{name}\"");
            return Err(error.with_hint(format!("A source takes {known}.")));
        };
        if seen.contains(name) {
            bail!(SyntaxError, "option \"{name}\" is given more than once");
        }
        seen.push(name);
        let value = match value {
            GivenValue::Text(text) if text.len() > MAX_SOURCE_OPTION_BYTES => bail!(
                ProgramLimitExceeded,
                "option \"{name}\" is longer than {MAX_SOURCE_OPTION_BYTES} bytes"
            ),
            GivenValue::Text(text) => OptionValue::Text(text.clone()),
            // An error or a system table could show the value of any other option.
            GivenValue::Secret(_) if !["url", "password"].contains(name) => {
                bail!(InvalidParameterValue, "only url and password can be secrets")
            }
            GivenValue::Secret(secret) => OptionValue::Secret(catalog.secret_named(secret)?.id),
            GivenValue::Default => {
                options.remove(*name);
                continue;
            }
        };
        options.insert((*name).into(), value);
    }
    Ok(())
}

/// Names the slot and the publication unless the user has. The random part keeps apart the sources
/// of several servers that follow one database.
pub fn add_default_names(options: &mut Options, source: &str) {
    let plain = source.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_').take(40);
    let plain = plain.collect::<String>().to_ascii_lowercase();
    let name = format!("freshet_{plain}_{:08x}", rand::random::<u32>());
    for option in [SLOT, PUBLICATION] {
        options.entry(option.into()).or_insert_with(|| OptionValue::Text(name.clone()));
    }
}

impl Config {
    pub fn new(options: &Options, catalog: &Catalog) -> Result<Self> {
        let get = |name: &str| match options.get(name)? {
            OptionValue::Text(text) => Some(text.as_str()),
            OptionValue::Secret(id) => catalog.secret(*id).map(|secret| secret.value.as_str()),
        };
        let missing =
            |name: &str| sql_error!(InvalidParameterValue, "option \"{name}\" is missing");
        let require = |name: &str| get(name).ok_or_else(|| missing(name));
        let invalid = |name: &str, text: &str| {
            sql_error!(InvalidParameterValue, "invalid value for option \"{name}\": \"{text}\"")
        };
        let switch = |name: &str, default| {
            get(name)
                .map_or(Ok(default), |text| parse_bool(text).ok_or_else(|| invalid(name, text)))
        };
        let connector = require("connector")?;
        if !connector.eq_ignore_ascii_case(CONNECTOR) {
            let error = Error::unsupported(format!("the connector \"{connector}\""));
            return Err(error.with_hint(format!("Use connector = '{CONNECTOR}'.")));
        }
        let mut address = get("url").map(Address::from_url).transpose()?.unwrap_or_default();
        for (option, part) in ADDRESS_PARTS {
            get(option).map_or(Ok(()), |value| address.set(part, value))?;
        }
        for (option, value) in [("hostname", &address.host), ("username", &address.user)] {
            if value.is_empty() {
                return Err(missing(option).with_hint("Give it by itself, or within url."));
            }
        }
        let (slot, publication) = (require(SLOT)?, require(PUBLICATION)?);
        let is_plain = slot.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&slot.len()) {
            let hint = "A slot's name is up to 63 lower-case letters, digits and underscores.";
            return Err(invalid(SLOT, slot).with_hint(hint));
        }
        if !(1..=MAX_NAME_BYTES).contains(&publication.len()) {
            return Err(invalid(PUBLICATION, publication));
        }
        let rate_limit = get("source_rate_limit")
            .map(|text| text.trim().parse::<i64>().map_err(|_| invalid("source_rate_limit", text)));
        Ok(Self {
            address,
            schema: get("schema.name").unwrap_or("public").into(),
            slot: slot.into(),
            publication: publication.into(),
            may_publish: switch("publication.create.enable", true)?,
            follows_schema: switch("auto.schema.change", false)?,
            rate_limit: rate_limit.transpose()?.and_then(|limit| limit.try_into().ok()),
        })
    }
}

/// Returns the statement for SHOW CREATE SOURCE.
pub fn create_source_statement(catalog: &Catalog, source: &Source) -> String {
    let shown = |(name, value): (&String, &OptionValue)| match (name.as_str(), value) {
        (_, OptionValue::Secret(id)) => {
            let secret = catalog.secret(*id).map_or("", |secret| &secret.name);
            format!("{name} = SECRET {}", quote_identifier(secret))
        }
        ("password", _) => "password = '********'".into(),
        ("url", OptionValue::Text(url)) => {
            format!("url = {}", quote_literal(&without_password(url)))
        }
        (_, OptionValue::Text(text)) => format!("{name} = {}", quote_literal(text)),
    };
    let options: Vec<_> = source.options.iter().map(shown).collect();
    format!("CREATE SOURCE {} WITH ({})", quote_identifier(&source.name), options.join(", "))
}
