//! Which operation a call is, and the parameters in its path.

use crate::control::Operation;

pub type Params = Vec<(&'static str, String)>;

pub struct Route {
    pub operation: Operation,
    params: Params,
}

impl Route {
    pub fn new(operation: Operation, params: Params) -> Self {
        Self { operation, params }
    }

    pub fn add_param(&mut self, name: &'static str, value: String) {
        self.params.push((name, value));
    }

    /// The decoded segment in the place of `{name}`, if the route has one.
    pub fn find(&self, name: &str) -> Option<&str> {
        self.params.iter().find(|(key, _)| *key == name).map(|(_, value)| value.as_str())
    }

    /// Like [`Route::find`], for a handler that knows its route. Nothing has an empty id.
    pub fn param(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default()
    }
}
