//! Statements about the session: settings, prepared statements, cursors, EXPLAIN and upkeep.

use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{
    CursorSource, Declare, Discard, FetchDirection, Name, NamedOption, ObjectKind, Show, Statement,
};
use crate::error::Result;

/// Settings that have a spelling of their own.
const SPELLED_SETTINGS: [(&str, &str); 3] = [
    ("time zone", "timezone"),
    ("transaction isolation level", "transaction_isolation"),
    ("session authorization", "session_authorization"),
];

const DISCARDS: [(&str, Discard); 5] = [
    ("all", Discard::All),
    ("plans", Discard::Plans),
    ("sequences", Discard::Sequences),
    ("temporary", Discard::Temporary),
    ("temp", Discard::Temporary),
];

impl StatementParser<'_> {
    pub fn session_statement(&mut self) -> Result<Option<Statement>> {
        Ok(Some(if self.eat("set") {
            self.set()?
        } else if self.eat("reset") {
            Statement::Reset(self.unless_all(Self::setting_name)?)
        } else if self.eat("show") {
            Statement::Show(self.show()?)
        } else if self.eat("discard") {
            Statement::Discard(self.expect_choice(&DISCARDS)?)
        } else if self.eat("prepare") {
            self.prepare()?
        } else if self.eat("execute") {
            let name = self.identifier()?;
            Statement::Execute { name, arguments: self.optional_list(Self::expression)? }
        } else if self.eat_any(&["deallocate prepare", "deallocate"]) {
            Statement::Deallocate(self.unless_all(Self::identifier)?)
        } else if self.eat("declare") {
            Statement::Declare(Box::new(self.declare()?))
        } else if let Some(discard) = self.choose(&[("fetch", false), ("move", true)]) {
            let direction = self.fetch_direction()?;
            self.eat_any(&["from", "in"]);
            Statement::Fetch { cursor: self.identifier()?, direction, discard }
        } else if self.eat("close") {
            Statement::Close(self.unless_all(Self::identifier)?)
        } else if self.eat("explain") {
            self.explain()?
        } else if self.eat("vacuum") {
            Statement::Vacuum(self.upkeep_targets()?)
        } else if self.eat_any(&["analyze", "analyse"]) {
            Statement::Analyze(self.upkeep_targets()?)
        } else if self.eat("checkpoint") {
            Statement::Checkpoint
        } else if self.eat("listen") {
            self.identifier().map(|_| Statement::Listen)?
        } else if self.eat("unlisten") {
            let is_all = self.eat_token(&Token::Mul);
            if !is_all {
                self.identifier()?;
            }
            Statement::Unlisten
        } else {
            return Ok(None);
        }))
    }

    fn unless_all(&mut self, name: fn(&mut Self) -> Result<String>) -> Result<Option<String>> {
        (!self.eat("all")).then(|| name(self)).transpose()
    }

    pub fn setting_name(&mut self) -> Result<String> {
        match self.choose(&SPELLED_SETTINGS) {
            Some(name) => Ok(name.to_owned()),
            None => Ok(self.name()?.join(".").to_ascii_lowercase()),
        }
    }

    fn set(&mut self) -> Result<Statement> {
        let local = self.eat("local");
        if !local && !self.follows("session authorization") {
            self.eat("session");
        }
        let shorthands =
            [("names", "client_encoding"), ("schema", "search_path"), ("role", "role")];
        let name = match self.choose(&SPELLED_SETTINGS).or_else(|| self.choose(&shorthands)) {
            Some(name) => {
                let _ = self.eat("to") || self.eat_token(&Token::Eq);
                name.to_owned()
            }
            None => {
                let name = self.setting_name()?;
                self.expect_assignment()?;
                name
            }
        };
        let values = if self.eat("default") || name == "timezone" && self.eat("local") {
            Vec::new()
        } else if name == "timezone" && self.eat("interval") {
            let offset = self.string()?;
            self.eat_any(&["hour to minute", "hour"]);
            vec![hours_east(&offset).unwrap_or(offset)]
        } else {
            self.list(Self::value)?
        };
        Ok(Statement::Set { name, values, local })
    }

    fn show(&mut self) -> Result<Show> {
        let lists: [(&str, fn(_) -> _); 4] = [
            ("tables", Show::Tables),
            ("views", Show::Views),
            ("materialized views", Show::MaterializedViews),
            ("internal tables", Show::InternalTables),
        ];
        if let Some(list) = self.choose(&lists) {
            return Ok(list(self.eat("from").then(|| self.identifier()).transpose()?));
        }
        if self.eat("create source") {
            return self.source_name().map(Show::CreateSource);
        }
        if self.eat("create") {
            let kind = self.object_kind("SHOW CREATE")?;
            return Ok(Show::Create(kind, self.name()?));
        }
        let words = [
            ("all", Show::All),
            ("jobs", Show::Jobs),
            ("sources", Show::Sources),
            ("secrets", Show::Secrets),
        ];
        match self.choose(&words) {
            Some(show) => Ok(show),
            None => self.setting_name().map(Show::Setting),
        }
    }

    fn prepare(&mut self) -> Result<Statement> {
        let name = self.identifier()?;
        let parameter_types = self.optional_list(Self::data_type)?;
        self.expect("as")?;
        if !self.is_at_query_or_write() {
            return Err(self.unexpected());
        }
        Ok(Statement::Prepare { name, parameter_types, statement: Box::new(self.parsed()?) })
    }

    fn declare(&mut self) -> Result<Declare> {
        let name = self.identifier()?;
        let (mut binary, mut scroll) = (false, false);
        while !self.eat("cursor") {
            if self.eat("binary") {
                binary = true;
            } else if !self.eat_any(&["insensitive", "asensitive"]) {
                scroll = self.expect_choice(&[("scroll", true), ("no scroll", false)])?;
            }
        }
        let hold = !self.eat("without hold") && self.eat("with hold");
        self.expect("for")?;
        let source = match self.subscribe()? {
            Some(subscribe) => CursorSource::Subscription(subscribe),
            None => CursorSource::Query(Box::new(self.query()?)),
        };
        Ok(Declare { name, binary, scroll, hold, source })
    }

    fn fetch_direction(&mut self) -> Result<FetchDirection> {
        use FetchDirection::{Absolute, BackwardAll, Forward, ForwardAll, Relative};
        let fixed = [
            ("next", Forward(1)),
            ("prior", Forward(-1)),
            ("first", Absolute(1)),
            ("last", Absolute(-1)),
            ("all", ForwardAll),
            ("forward all", ForwardAll),
            ("backward all", BackwardAll),
        ];
        let counted: [(&str, fn(_) -> _); 2] = [("absolute", Absolute), ("relative", Relative)];
        if let Some(direction) = self.choose(&fixed) {
            return Ok(direction);
        }
        if let Some(direction) = self.choose(&counted) {
            return self.integer().map(direction);
        }
        let sign = self.choose(&[("forward", 1), ("backward", -1)]).unwrap_or(1);
        let count = if self.is_at_number() { self.integer()? } else { 1 };
        Ok(Forward(count.saturating_mul(sign)))
    }

    fn explain(&mut self) -> Result<Statement> {
        let start = self.mark();
        self.eat_token(&Token::LParen);
        let has_list = !self.is_at_query_or_write();
        self.rewind(start);
        let mut options = if has_list { self.options()? } else { Vec::new() };
        let words = [("analyze", "analyze"), ("analyse", "analyze"), ("verbose", "verbose")];
        while let Some(name) = self.choose(&words) {
            options.push(NamedOption { name: name.into(), value: None });
        }
        let kinds =
            [("materialized view", ObjectKind::MaterializedView), ("index", ObjectKind::Index)];
        if let Some(kind) = self.choose(&kinds) {
            return Ok(Statement::ExplainJob { options, kind, name: self.name()? });
        }
        let explainable = ["create", "declare", "execute", "refresh"];
        if !self.is_at_query_or_write() && !explainable.iter().any(|word| self.follows(word)) {
            return Err(self.unexpected());
        }
        Ok(Statement::Explain { options, statement: Box::new(self.parsed()?) })
    }

    /// The options and columns of VACUUM and ANALYZE change nothing, and are dropped.
    fn upkeep_targets(&mut self) -> Result<Vec<Name>> {
        self.options()?;
        while self.eat_any(&["full", "freeze", "verbose", "analyze", "analyse"]) {}
        if self.is_at_statement_end() {
            return Ok(Vec::new());
        }
        self.list(|parser| {
            let name = parser.name()?;
            parser.optional_list(Self::identifier)?;
            Ok(name)
        })
    }
}

/// Converts `+05:30` to `5.5`, because as a zone's name that text would mean west of Greenwich.
fn hours_east(offset: &str) -> Option<String> {
    let (hours, minutes) = offset.split_once(':')?;
    let hours: f64 = hours.trim().parse().ok()?;
    let minutes: f64 = minutes.trim().parse().ok()?;
    Some((hours + (minutes / 60.0).copysign(hours)).to_string())
}
