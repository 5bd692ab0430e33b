use super::value::Value;

/// What statistics prove about one column in a file, a row group or a page. The default proves nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bounds {
    /// No value is below this, which need not occur itself. Never null or NaN.
    pub min: Option<Value>,
    /// No value but NaN is above this, which need not occur itself. Never null or NaN.
    pub max: Option<Value>,
    /// The maximum may have been cut short, so strings that start with it may occur too.
    pub max_is_prefix: bool,
    pub has_no_nulls: bool,
    pub has_only_nulls: bool,
    pub has_no_nans: bool,
    /// Every row has this very value, as in a partition column. It may be null or NaN, and overrides the rest.
    pub constant: Option<Value>,
}

impl Bounds {
    pub fn constant(value: Value) -> Self {
        Bounds { constant: Some(value), ..Bounds::default() }
    }
}
