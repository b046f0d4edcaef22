//! GRANT, REVOKE, and the other statements about privileges and ownership.

use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{
    AccessStatement, DefaultPrivileges, DefaultedKind, GrantChange, GrantTarget, PrivilegeNames,
    RoleName, Statement,
};
use crate::error::{Error, Result};

/// The kinds of object that take privileges in PostgreSQL, but not here.
#[rustfmt::skip]
const REFUSED_TARGETS: [&str; 12] = [
    "all procedures", "domain", "foreign data wrapper", "foreign server", "language",
    "large object", "parameter", "procedure", "procedures", "tablespace", "type", "types",
];

impl GrantChange {
    pub fn plain(is_grant: bool, grantees: Vec<RoleName>) -> Self {
        Self { is_grant, grantees, has_option: false, granted_by: None, cascade: false }
    }
}

impl StatementParser<'_> {
    pub fn access_statement(&mut self) -> Result<Option<Statement>> {
        let statement = if let Some(is_grant) = self.choose(&[("grant", true), ("revoke", false)]) {
            Some(self.grant(is_grant)?)
        } else if self.eat("alter default privileges") {
            Some(AccessStatement::DefaultPrivileges(self.default_privileges()?))
        } else if self.eat("reassign owned by") {
            let from = self.list(Self::role_name)?;
            self.expect("to")?;
            Some(AccessStatement::ReassignOwned { from, to: self.role_name()? })
        } else if self.eat("drop owned by") {
            let roles = self.list(Self::role_name)?;
            Some(AccessStatement::DropOwned { roles, cascade: self.cascades() })
        } else if self.eat("comment on role") {
            let role = self.role_name()?;
            self.expect("is")?;
            let text = (!self.eat("null")).then(|| self.string()).transpose()?;
            Some(AccessStatement::CommentOnRole { role, text: text.filter(|it| !it.is_empty()) })
        } else {
            self.role_statement()?
        };
        Ok(statement.map(|statement| Statement::Access(Box::new(statement))))
    }

    fn grant(&mut self, is_grant: bool) -> Result<AccessStatement> {
        let options = [("grant option for", "grant"), ("admin option for", "admin")];
        let revoked_option = if is_grant { None } else { self.choose(&options) };
        let names = self.privilege_names()?;
        if revoked_option != Some("admin") && self.eat("on") {
            let target = self.grant_target()?;
            let change = self.grant_change(is_grant, revoked_option.is_some(), "grant")?;
            return Ok(AccessStatement::Privileges { target, privileges: names, change });
        }
        let Some(names) = names.filter(|_| revoked_option != Some("grant")) else {
            return Err(self.unexpected());
        };
        let change = self.grant_change(is_grant, revoked_option.is_some(), "admin")?;
        let roles = names.into_iter().map(RoleName::from).collect();
        Ok(AccessStatement::Membership { roles, change })
    }

    /// Reads the list after GRANT or REVOKE. It names privileges if ON follows, and otherwise
    /// roles.
    fn privilege_names(&mut self) -> Result<PrivilegeNames> {
        let is_all = self.eat_any(&["all privileges", "all"]);
        let names = (!is_all).then(|| self.list(Self::word)).transpose()?;
        if self.peek() == &Token::LParen {
            return Err(Error::unsupported("a privilege on a column"));
        }
        Ok(names)
    }

    fn grant_target(&mut self) -> Result<GrantTarget> {
        let unqualified: [(&str, fn(_) -> _); 6] = [
            ("all tables in schema", GrantTarget::TablesIn),
            ("all sequences in schema", GrantTarget::SequencesIn),
            ("all functions in schema", GrantTarget::FunctionsIn),
            ("all routines in schema", GrantTarget::FunctionsIn),
            ("schema", GrantTarget::Schemas),
            ("database", GrantTarget::Databases),
        ];
        // A table may be named like one of the keywords.
        let start = self.mark();
        let is_table = self.name().is_ok()
            && (self.peek() == &Token::Comma || self.follows("to") || self.follows("from"));
        self.rewind(start);
        if is_table || self.eat_any(&["table", "materialized view", "view"]) {
            self.list(Self::name).map(GrantTarget::Tables)
        } else if self.eat("sequence") {
            self.list(Self::name).map(GrantTarget::Sequences)
        } else if self.eat_any(&["function", "routine"]) {
            self.list(Self::function_name).map(GrantTarget::Functions)
        } else if let Some(target) = self.choose(&unqualified) {
            self.list(Self::identifier).map(target)
        } else {
            Err(self.unknown_target())
        }
    }

    fn unknown_target(&self) -> Error {
        match REFUSED_TARGETS.iter().find(|target| self.follows(target)) {
            Some(target) => Error::unsupported(format!("a privilege on {}", target.to_uppercase())),
            None => self.unexpected(),
        }
    }

    /// Reads the rest of the statement, starting at TO or FROM. `option` is the word before OPTION.
    fn grant_change(
        &mut self,
        is_grant: bool,
        revokes_option: bool,
        option: &str,
    ) -> Result<GrantChange> {
        self.expect(if is_grant { "to" } else { "from" })?;
        let grantees = self.list(|parser| {
            parser.eat("group");
            parser.role_name()
        })?;
        let has_option = revokes_option || is_grant && self.eat(&format!("with {option} option"));
        let granted_by = self.eat("granted by").then(|| self.role_name()).transpose()?;
        let cascade = !is_grant && self.cascades();
        Ok(GrantChange { is_grant, grantees, has_option, granted_by, cascade })
    }

    fn cascades(&mut self) -> bool {
        !self.eat("restrict") && self.eat("cascade")
    }

    fn default_privileges(&mut self) -> Result<DefaultPrivileges> {
        let (mut creators, mut schemas) = (Vec::new(), Vec::new());
        loop {
            if creators.is_empty() && self.eat_any(&["for role", "for user"]) {
                creators = self.list(Self::role_name)?;
            } else if schemas.is_empty() && self.eat("in schema") {
                schemas = self.list(Self::identifier)?;
            } else {
                break;
            }
        }
        let is_grant = self.expect_choice(&[("grant", true), ("revoke", false)])?;
        let revokes_option = !is_grant && self.eat("grant option for");
        let privileges = self.privilege_names()?;
        self.expect("on")?;
        let kinds = [
            ("tables", DefaultedKind::Tables),
            ("sequences", DefaultedKind::Sequences),
            ("schemas", DefaultedKind::Schemas),
            ("functions", DefaultedKind::Functions),
            ("routines", DefaultedKind::Functions),
        ];
        let kind = self.choose(&kinds).ok_or_else(|| self.unknown_target())?;
        let change = self.grant_change(is_grant, revokes_option, "grant")?;
        Ok(DefaultPrivileges { creators, schemas, kind, privileges, change })
    }
}
