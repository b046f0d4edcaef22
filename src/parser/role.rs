//! CREATE, ALTER and DROP ROLE, and keeping their passwords out of sight.

use std::borrow::Cow;
use std::mem::discriminant;

use sqlparser::ast;

use super::statement_parser::StatementParser;
use super::{AccessStatement, Password, RoleChange, RoleName, RoleOption, Statement};
use crate::error::{Error, Result, SqlState, bail, sql_error};

const NOUNS: [&str; 3] = ["role", "user", "group"];

type Switch = fn(bool) -> RoleOption;

const SWITCHES: [(&str, Switch); 7] = [
    ("superuser", RoleOption::Superuser),
    ("inherit", RoleOption::Inherit),
    ("createrole", RoleOption::CreateRole),
    ("createdb", RoleOption::CreateDatabase),
    ("login", RoleOption::Login),
    ("replication", RoleOption::Replication),
    ("bypassrls", RoleOption::BypassRowSecurity),
];

/// The words that lead up to a password, each after any others.
const LEADS_TO_PASSWORD: [[&[&str]; 3]; 3] = [
    [&["create", "alter"], &NOUNS, &["password", "identified"]],
    [&["create", "alter"], &["source"], &["password", "url", "postgres", "postgresql"]],
    [&["create", "alter"], &["secret"], &["as"]],
];

/// Makes a statement safe to show. It may not parse, so it is cut where a password could begin.
pub fn without_passwords(sql: &str) -> Cow<'_, str> {
    let (mut steps, mut start) = ([0; LEADS_TO_PASSWORD.len()], 0);
    let ends = sql.match_indices(|c: char| !c.is_alphanumeric() && c != '_');
    for (end, separator) in ends {
        for (step, lead) in steps.iter_mut().zip(LEADS_TO_PASSWORD) {
            if lead[*step].iter().any(|word| word.eq_ignore_ascii_case(&sql[start..end])) {
                *step += 1;
            }
            if *step == lead.len() {
                return format!("{} ********", &sql[..end]).into();
            }
        }
        start = end + separator.len();
    }
    sql.into()
}

impl StatementParser<'_> {
    pub fn role_statement(&mut self) -> Result<Option<AccessStatement>> {
        let start = self.mark();
        let verb = ["create", "alter", "drop"].into_iter().find(|verb| self.eat(verb));
        let (Some(verb), Some(noun)) = (verb, NOUNS.into_iter().find(|noun| self.eat(noun))) else {
            self.rewind(start);
            return Ok(None);
        };
        if self.follows("mapping for") || self.follows("mapping if") {
            return Err(Error::unsupported("a user mapping"));
        }
        Ok(Some(match verb {
            "create" => {
                let name = self.new_role_name()?;
                let mut options = self.role_options(true)?;
                options.insert(0, RoleOption::Login(noun == "user"));
                AccessStatement::CreateRole { name, options }
            }
            "alter" => self.alter_role(noun)?,
            _ => {
                let if_exists = self.eat("if exists");
                AccessStatement::DropRoles { roles: self.list(Self::role_name)?, if_exists }
            }
        }))
    }

    pub fn role_name(&mut self) -> Result<RoleName> {
        let special = [
            ("current_user", RoleName::CurrentUser),
            ("current_role", RoleName::CurrentUser),
            ("session_user", RoleName::SessionUser),
        ];
        self.choose(&special).map_or_else(|| self.identifier().map(RoleName::from), Ok)
    }

    fn new_role_name(&mut self) -> Result<String> {
        match self.role_name()? {
            RoleName::Named(name) if name != "none" => Ok(name),
            RoleName::Named(_) => bail!(ReservedName, "role name \"none\" is reserved"),
            RoleName::Public => bail!(ReservedName, "role name \"public\" is reserved"),
            _ => bail!(ReservedName, "the current role cannot be used as a role name here"),
        }
    }

    fn alter_role(&mut self, noun: &str) -> Result<AccessStatement> {
        if self.follows("all") {
            return Err(Error::unsupported("ALTER ROLE ALL"));
        }
        let role = self.role_name()?;
        if noun == "group"
            && let Some(is_grant) = self.choose(&[("add user", true), ("drop user", false)])
        {
            let change = super::GrantChange::plain(is_grant, self.list(Self::role_name)?);
            return Ok(AccessStatement::Membership { roles: vec![role], change });
        }
        let database = self.eat("in database").then(|| self.identifier()).transpose()?;
        let change = if self.follows("set") || self.follows("reset") || database.is_some() {
            match self.session_statement()? {
                Some(Statement::Set { name, values, local: false }) => {
                    RoleChange::Set { database, name, values }
                }
                Some(Statement::Reset(Some(name))) => {
                    RoleChange::Set { database, name, values: Vec::new() }
                }
                Some(Statement::Reset(None)) => RoleChange::ResetAll { database },
                _ => return Err(self.unexpected()),
            }
        } else if self.eat("rename to") {
            RoleChange::Rename(self.new_role_name()?)
        } else {
            RoleChange::Options(self.role_options(false)?)
        };
        Ok(AccessStatement::AlterRole { role, change })
    }

    fn role_options(&mut self, is_new: bool) -> Result<Vec<RoleOption>> {
        self.eat("with");
        let mut options = Vec::new();
        while !self.is_at_statement_end() {
            let option = self.role_option(is_new).map_err(without_quotation)?;
            if options.iter().any(|earlier| discriminant(earlier) == discriminant(&option)) {
                bail!(SyntaxError, "conflicting or redundant options");
            }
            options.push(option);
        }
        Ok(options)
    }

    fn role_option(&mut self, is_new: bool) -> Result<RoleOption> {
        for (word, option) in SWITCHES {
            if let Some(is_on) = self.choose(&[(word, true), (&format!("no{word}"), false)]) {
                return Ok(option(is_on));
            }
        }
        let lists: [(&str, fn(_) -> _); 5] = [
            ("in role", RoleOption::InRoles),
            ("in group", RoleOption::InRoles),
            ("role", RoleOption::Members),
            ("user", RoleOption::Members),
            ("admin", RoleOption::Admins),
        ];
        if self.eat_any(&["password", "encrypted password"]) {
            let text = (!self.eat("null")).then(|| self.string()).transpose()?;
            Ok(RoleOption::Password(text.map(Password)))
        } else if self.follows("unencrypted") {
            Err(Error::unsupported("UNENCRYPTED PASSWORD"))
        } else if self.eat("connection limit") {
            self.integer().map(RoleOption::ConnectionLimit)
        } else if self.eat("valid until") {
            self.string().map(RoleOption::ValidUntil)
        } else if is_new && let Some(option) = self.choose(&lists) {
            self.list(Self::role_name).map(option)
        } else {
            Err(self.unexpected())
        }
    }
}

impl From<String> for RoleName {
    fn from(name: String) -> Self {
        if name == "public" { Self::Public } else { Self::Named(name) }
    }
}

impl From<&ast::Owner> for RoleName {
    fn from(owner: &ast::Owner) -> Self {
        match owner {
            ast::Owner::Ident(name) => name.into(),
            ast::Owner::CurrentRole | ast::Owner::CurrentUser => Self::CurrentUser,
            ast::Owner::SessionUser => Self::SessionUser,
        }
    }
}

impl From<&ast::Ident> for RoleName {
    fn from(name: &ast::Ident) -> Self {
        match (&*super::identifier(name), name.quote_style) {
            ("current_user" | "current_role", None) => Self::CurrentUser,
            ("session_user", None) => Self::SessionUser,
            (name, _) => name.to_owned().into(),
        }
    }
}

/// The token at fault may be a password in the wrong place or in the wrong quotes.
fn without_quotation(error: Error) -> Error {
    match error.position {
        Some(position) if error.state == SqlState::SyntaxError => {
            let error = sql_error!(SyntaxError, "syntax error in the options of a role");
            error.with_hint("A password goes in single quotes, after PASSWORD.").at(position)
        }
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parser::parse;

    #[test]
    fn no_password_is_repeated() {
        for sql in [
            "CREATE USER ann PASSWORD 'tulip'",
            "select 1; alter /* é */ ROLE ann with encrypted password$$tulip$$ login",
            "CREATE USER ann PASSWORD tulip",
            "CREATE USER ann PASSWORD \"tulip\"",
            "CREATE USER ann PASSWORD 'a' 'tulip'",
            "CREATE USER ann PASSWORD 'tulip",
            "CREATE USER ann IDENTIFIED BY 'tulip'",
        ] {
            assert!(!without_passwords(sql).contains("tulip"), "{sql}");
            let parsed = parse(sql).map(|mut all| all.pop().map(|parsed| parsed.statement));
            assert!(!format!("{parsed:?}").contains("tulip"), "{sql}");
        }
        let harmless = "SELECT role, password FROM accounts";
        assert_eq!(without_passwords(harmless), harmless);
    }
}
