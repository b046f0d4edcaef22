//! CREATE, ALTER, DROP and COMMENT ON for functions.

use std::mem::discriminant;

use sqlparser::ast;
use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{Name, RoleName, Statement};
use crate::error::{Error, Result, bail};
use crate::expr::{ParallelSafety, ParameterMode, Volatility};

#[derive(Clone, Debug)]
pub struct FunctionStatement {
    /// The statement says ROUTINE, which changes only its command tag.
    says_routine: bool,
    pub action: FunctionAction,
}

#[derive(Clone, Debug)]
pub enum FunctionAction {
    Create(Box<CreateFunction>),
    Alter { function: FunctionName, change: FunctionChange },
    Drop { functions: Vec<FunctionName>, if_exists: bool, cascade: bool },
    Comment { function: FunctionName, text: Option<String> },
}

#[derive(Clone, Debug)]
pub struct CreateFunction {
    pub name: Name,
    pub or_replace: bool,
    /// The columns of RETURNS TABLE come last.
    pub parameters: Vec<ParameterDefinition>,
    pub returns: Option<WrittenType>,
    pub returns_set: bool,
    pub language: Option<String>,
    pub options: Vec<FunctionOption>,
    pub body: Option<WrittenBody>,
}

#[derive(Clone, Debug)]
pub struct ParameterDefinition {
    pub name: Option<String>,
    pub mode: ParameterMode,
    pub ty: WrittenType,
    pub default: Option<ast::Expr>,
}

#[derive(Clone, Debug)]
pub enum WrittenType {
    Named(ast::DataType),
    /// `table.column%TYPE`.
    OfColumn(Name),
}

#[derive(Clone, Debug)]
pub enum WrittenBody {
    Quoted(String),
    /// The text of the expression after RETURN.
    Return(String),
    /// The text of each statement between BEGIN ATOMIC and END.
    Atomic(Vec<String>),
}

#[derive(Clone, Debug)]
pub enum FunctionOption {
    Volatility(Volatility),
    Strict(bool),
    SecurityDefiner(bool),
    Leakproof(bool),
    Parallel(ParallelSafety),
    Cost(f32),
    Rows(f32),
    /// No values means DEFAULT or RESET.
    Set(String, Vec<String>),
    SetFromCurrent(String),
    ResetAll,
}

#[derive(Clone, Debug)]
pub enum FunctionChange {
    Rename(String),
    SetSchema(String),
    OwnerTo(RoleName),
    Options(Vec<FunctionOption>),
}

/// An existing function, as DROP and the like refer to it.
#[derive(Clone, Debug)]
pub struct FunctionName {
    pub name: Name,
    /// They may be left out if the name is unique.
    pub inputs: Option<Vec<WrittenType>>,
}

impl FunctionStatement {
    pub fn command(&self) -> String {
        let verb = match self.action {
            FunctionAction::Create(_) => "CREATE",
            FunctionAction::Alter { .. } => "ALTER",
            FunctionAction::Drop { .. } => "DROP",
            FunctionAction::Comment { .. } => return "COMMENT".into(),
        };
        format!("{verb} {}", if self.says_routine { "ROUTINE" } else { "FUNCTION" })
    }

    /// The name of the function that the statement creates.
    pub fn new_name(&self) -> Option<&Name> {
        if let FunctionAction::Create(create) = &self.action { Some(&create.name) } else { None }
    }
}

const FIXED_OPTIONS: [(&str, FunctionOption); 16] = [
    ("immutable", FunctionOption::Volatility(Volatility::Immutable)),
    ("stable", FunctionOption::Volatility(Volatility::Stable)),
    ("volatile", FunctionOption::Volatility(Volatility::Volatile)),
    ("strict", FunctionOption::Strict(true)),
    ("returns null on null input", FunctionOption::Strict(true)),
    ("called on null input", FunctionOption::Strict(false)),
    ("security definer", FunctionOption::SecurityDefiner(true)),
    ("security invoker", FunctionOption::SecurityDefiner(false)),
    ("external security definer", FunctionOption::SecurityDefiner(true)),
    ("external security invoker", FunctionOption::SecurityDefiner(false)),
    ("leakproof", FunctionOption::Leakproof(true)),
    ("not leakproof", FunctionOption::Leakproof(false)),
    ("parallel safe", FunctionOption::Parallel(ParallelSafety::Safe)),
    ("parallel restricted", FunctionOption::Parallel(ParallelSafety::Restricted)),
    ("parallel unsafe", FunctionOption::Parallel(ParallelSafety::Unsafe)),
    ("reset all", FunctionOption::ResetAll),
];

const MODES: [(&str, ParameterMode); 5] = [
    ("in out", ParameterMode::InOut),
    ("inout", ParameterMode::InOut),
    ("in", ParameterMode::In),
    ("out", ParameterMode::Out),
    ("variadic", ParameterMode::Variadic),
];

impl StatementParser<'_> {
    pub fn function_statement(&mut self) -> Result<Option<Statement>> {
        type Read = fn(&mut StatementParser) -> Result<FunctionAction>;
        let verbs: [(&str, Read); 5] = [
            ("create or replace", |it| it.create_function(true)),
            ("create", |it| it.create_function(false)),
            ("alter", |it| it.alter_function()),
            ("drop", |it| it.drop_functions()),
            ("comment on", |it| it.comment_on_function()),
        ];
        let (start, creates) = (self.mark(), self.follows("create"));
        let read = self.choose(&verbs);
        let says_routine = !creates && self.eat("routine");
        let Some(read) = read.filter(|_| says_routine || self.eat("function")) else {
            self.rewind(start);
            return Ok(None);
        };
        let action = read(self)?;
        Ok(Some(Statement::Function(Box::new(FunctionStatement { says_routine, action }))))
    }

    fn create_function(&mut self, or_replace: bool) -> Result<FunctionAction> {
        let (name, mut parameters) = (self.function_path()?, self.parameter_list()?);
        let (mut returns, mut returns_set) = (None, false);
        if self.eat("returns table") {
            if parameters.iter().any(|parameter| parameter.mode.is_output()) {
                bail!(SyntaxError, "OUT and INOUT arguments aren't allowed in TABLE functions");
            }
            self.expect_token(&Token::LParen)?;
            parameters.extend(self.list(Self::result_column)?);
            self.expect_token(&Token::RParen)?;
            returns_set = true;
        } else if !self.follows("returns null on") && self.eat("returns") {
            returns_set = self.eat("setof");
            returns = Some(self.written_type()?);
        }
        let (mut language, mut body, mut options) = (None, None, Vec::new());
        loop {
            let is_repeated = if self.eat("language") {
                language.replace(self.value()?).is_some()
            } else if self.eat("as") {
                // A function in C names its library and its symbol.
                let mut strings = self.list(Self::string)?;
                body.replace(WrittenBody::Quoted(strings.swap_remove(0))).is_some()
            } else if self.add_function_option(&mut options)? {
                false
            } else {
                break;
            };
            if is_repeated {
                bail!(SyntaxError, "conflicting or redundant options");
            }
        }
        if let Some(standard) = self.standard_body()?
            && body.replace(standard).is_some()
        {
            bail!(InvalidFunctionDefinition, "duplicate function body specified");
        }
        Ok(FunctionAction::Create(Box::new(CreateFunction {
            name,
            or_replace,
            parameters,
            returns,
            returns_set,
            language,
            options,
            body,
        })))
    }

    /// Some reserved words, such as LEFT, may name a function.
    fn function_path(&mut self) -> Result<Name> {
        let mut parts = vec![self.word()?];
        while self.eat_token(&Token::Period) {
            parts.push(self.word()?);
        }
        Ok(parts)
    }

    fn parameter_list(&mut self) -> Result<Vec<ParameterDefinition>> {
        self.expect_token(&Token::LParen)?;
        let list = if self.is_at_item_end() { Vec::new() } else { self.list(Self::parameter)? };
        self.expect_token(&Token::RParen).map(|()| list)
    }

    fn parameter(&mut self) -> Result<ParameterDefinition> {
        let mut mode = self.choose(&MODES);
        let start = self.mark();
        let has_name = self.written_type().is_err()
            || !(self.is_at_item_end() || self.follows("default") || self.peek() == &Token::Eq);
        self.rewind(start);
        let name = has_name.then(|| self.word()).transpose()?;
        mode = mode.or_else(|| self.choose(&MODES));
        let ty = self.written_type()?;
        let has_default = self.eat("default") || self.eat_token(&Token::Eq);
        let default = has_default.then(|| self.expression()).transpose()?;
        Ok(ParameterDefinition { name, mode: mode.unwrap_or(ParameterMode::In), ty, default })
    }

    fn result_column(&mut self) -> Result<ParameterDefinition> {
        let (name, ty) = (Some(self.word()?), self.written_type()?);
        Ok(ParameterDefinition { name, mode: ParameterMode::Table, ty, default: None })
    }

    fn written_type(&mut self) -> Result<WrittenType> {
        let start = self.mark();
        if let Ok(column) = self.name()
            && self.eat_token(&Token::Mod)
        {
            return self.expect("type").map(|()| WrittenType::OfColumn(column));
        }
        self.rewind(start);
        self.data_type().map(WrittenType::Named)
    }

    /// Returns false if no option comes next.
    fn add_function_option(&mut self, options: &mut Vec<FunctionOption>) -> Result<bool> {
        use FunctionOption::*;
        let refused = ["window", "support", "transform", "depends on", "no depends on"];
        if let Some(clause) = refused.iter().find(|clause| self.follows(clause)) {
            return Err(Error::unsupported(format!("{} for a function", clause.to_uppercase())));
        }
        let option = if let Some(option) = self.choose(&FIXED_OPTIONS) {
            option
        } else if self.eat("cost") {
            Cost(self.estimate("COST")?)
        } else if self.eat("rows") {
            Rows(self.estimate("ROWS")?)
        } else if self.eat("reset") {
            Set(self.setting_name()?, Vec::new())
        } else if self.eat("set") {
            let name = self.setting_name()?;
            if self.eat("from current") {
                SetFromCurrent(name)
            } else {
                self.expect_assignment()?;
                Set(name, if self.eat("default") { Vec::new() } else { self.list(Self::value)? })
            }
        } else {
            return Ok(false);
        };
        let may_repeat = matches!(option, Set(..) | SetFromCurrent(_) | ResetAll);
        if !may_repeat && options.iter().any(|it| discriminant(it) == discriminant(&option)) {
            bail!(SyntaxError, "conflicting or redundant options");
        }
        options.push(option);
        Ok(true)
    }

    fn estimate(&mut self, option: &str) -> Result<f32> {
        if !self.is_at_number() {
            return Err(self.unexpected());
        }
        match self.value()?.parse::<f32>() {
            Ok(number) if number > 0.0 && number.is_finite() => Ok(number),
            _ => bail!(InvalidParameterValue, "{option} must be positive"),
        }
    }

    fn standard_body(&mut self) -> Result<Option<WrittenBody>> {
        if self.eat("return") {
            return Ok(Some(WrittenBody::Return(self.with_text(Self::expression)?.1)));
        }
        if !self.eat("begin atomic") {
            return Ok(None);
        }
        let mut statements = Vec::new();
        while !self.eat("end") {
            if self.eat("return") {
                statements.push(format!("SELECT {}", self.with_text(Self::expression)?.1));
            } else if self.peek() != &Token::SemiColon {
                statements.push(self.with_text(Self::query_or_write)?.1);
            }
            self.expect_token(&Token::SemiColon)?;
        }
        Ok(Some(WrittenBody::Atomic(statements)))
    }

    pub fn function_name(&mut self) -> Result<FunctionName> {
        let name = self.function_path()?;
        let list = (self.peek() == &Token::LParen).then(|| self.parameter_list()).transpose()?;
        let inputs = |list: Vec<ParameterDefinition>| {
            list.into_iter().filter(|it| it.mode.is_input()).map(|it| it.ty).collect()
        };
        Ok(FunctionName { name, inputs: list.map(inputs) })
    }

    fn alter_function(&mut self) -> Result<FunctionAction> {
        let function = self.function_name()?;
        let change = if self.eat("rename to") {
            FunctionChange::Rename(self.word()?)
        } else if self.eat("set schema") {
            FunctionChange::SetSchema(self.identifier()?)
        } else if self.eat("owner to") {
            FunctionChange::OwnerTo(self.role_name()?)
        } else {
            let mut options = Vec::new();
            while self.add_function_option(&mut options)? {}
            if options.is_empty() {
                return Err(self.unexpected());
            }
            self.eat("restrict");
            FunctionChange::Options(options)
        };
        Ok(FunctionAction::Alter { function, change })
    }

    fn drop_functions(&mut self) -> Result<FunctionAction> {
        let (if_exists, functions) = (self.eat("if exists"), self.list(Self::function_name)?);
        let cascade = !self.eat("restrict") && self.eat("cascade");
        Ok(FunctionAction::Drop { functions, if_exists, cascade })
    }

    fn comment_on_function(&mut self) -> Result<FunctionAction> {
        let function = self.function_name()?;
        self.expect("is")?;
        let text = (!self.eat("null")).then(|| self.string()).transpose()?;
        Ok(FunctionAction::Comment { function, text: text.filter(|text| !text.is_empty()) })
    }
}
