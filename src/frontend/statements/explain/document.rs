//! The result of EXPLAIN as a tree of named values, and its layouts in JSON, XML and YAML. They are
//! PostgreSQL's, down to the indentation, because some tools read them line by line.

pub type Fields = Vec<(&'static str, Value)>;

pub enum Value {
    Text(String),
    /// A number or a Boolean, which needs no quotes.
    Bare(String),
    List(Vec<String>),
    Group(Fields),
    Groups(Vec<Fields>),
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn bare(value: impl ToString) -> Self {
        Self::Bare(value.to_string())
    }
}

fn line(out: &mut String, depth: usize, text: &str) {
    out.push('\n');
    out.extend(std::iter::repeat_n("  ", depth));
    out.push_str(text);
}

/// A JSON string is a YAML string too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn json(query: &Fields) -> String {
    let mut out = String::new();
    json_groups(&mut out, 0, std::slice::from_ref(query));
    out
}

fn json_groups(out: &mut String, depth: usize, groups: &[Fields]) {
    out.push('[');
    for (index, fields) in groups.iter().enumerate() {
        out.extend((index > 0).then_some(','));
        line(out, depth + 1, "");
        json_group(out, depth + 1, fields);
    }
    line(out, depth, "]");
}

fn json_group(out: &mut String, depth: usize, fields: &Fields) {
    out.push('{');
    for (index, (name, value)) in fields.iter().enumerate() {
        out.extend((index > 0).then_some(','));
        line(out, depth + 1, &format!("\"{name}\": "));
        match value {
            Value::Text(text) => out.push_str(&quoted(text)),
            Value::Bare(text) => out.push_str(text),
            Value::List(items) => {
                let items: Vec<_> = items.iter().map(|item| quoted(item)).collect();
                out.push_str(&format!("[{}]", items.join(", ")));
            }
            Value::Group(fields) => json_group(out, depth + 1, fields),
            Value::Groups(groups) => json_groups(out, depth + 1, groups),
        }
    }
    line(out, depth, "}");
}

pub fn xml(query: &Fields) -> String {
    let mut out = String::from("<explain xmlns=\"http://www.postgresql.org/2009/explain\">");
    xml_group(&mut out, 1, "Query", query);
    line(&mut out, 0, "</explain>");
    out
}

fn xml_group(out: &mut String, depth: usize, tag: &str, fields: &Fields) {
    line(out, depth, &format!("<{tag}>"));
    for (name, value) in fields {
        let (tag, depth) = (name.replace(' ', "-"), depth + 1);
        match value {
            Value::Text(text) | Value::Bare(text) => xml_text(out, depth, &tag, text),
            Value::Group(fields) => xml_group(out, depth, &tag, fields),
            Value::List(items) => {
                line(out, depth, &format!("<{tag}>"));
                items.iter().for_each(|item| xml_text(out, depth + 1, "Item", item));
                line(out, depth, &format!("</{tag}>"));
            }
            Value::Groups(groups) => {
                line(out, depth, &format!("<{tag}>"));
                let singular = tag.trim_end_matches('s');
                groups.iter().for_each(|fields| xml_group(out, depth + 1, singular, fields));
                line(out, depth, &format!("</{tag}>"));
            }
        }
    }
    line(out, depth, &format!("</{tag}>"));
}

fn xml_text(out: &mut String, depth: usize, tag: &str, text: &str) {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    line(out, depth, &format!("<{tag}>{text}</{tag}>"));
}

pub fn yaml(query: &Fields) -> String {
    let mut out = String::new();
    yaml_fields(&mut out, 1, query, true);
    out.trim_start().to_owned()
}

/// The first field of a list's item carries the dash.
fn yaml_fields(out: &mut String, depth: usize, fields: &Fields, is_item: bool) {
    for (index, (name, value)) in fields.iter().enumerate() {
        let lead = if is_item && index == 0 { "- " } else { "  " };
        line(out, depth - 1, &format!("{lead}{name}: "));
        match value {
            Value::Text(text) => out.push_str(&quoted(text)),
            Value::Bare(text) => out.push_str(text),
            Value::List(items) => {
                items.iter().for_each(|item| line(out, depth + 1, &format!("- {}", quoted(item))));
            }
            Value::Group(fields) => yaml_fields(out, depth + 1, fields, false),
            Value::Groups(groups) => {
                groups.iter().for_each(|fields| yaml_fields(out, depth + 2, fields, true));
            }
        }
    }
}
