//! Annotations that turn something on or off, as people type them.

use lizard_crds::Reason;

use super::Cause;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Switch {
    Off,
    On,
    /// With the Event that says so. It counts as on, since that keeps data for each of our switches.
    Unclear(Cause),
}

impl Switch {
    pub fn read(annotation: &str, value: Option<&str>) -> Self {
        let Some(value) = value else { return Self::Off };
        match value.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Self::On,
            "false" | "no" | "off" | "0" => Self::Off,
            _ => {
                let value = lizard_crds::naming::fit(value, 63);
                let message = format!(
                    "The annotation {annotation} is {value:?}, which is neither \"true\" nor \"false\". It counts as \
                     true, so that no data is lost. Write one of the two"
                );
                Self::Unclear(Cause::new(Reason::AnnotationNotUnderstood, message))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_white_space_make_no_difference_and_any_other_text_is_unclear() {
        let read = |value| Switch::read("keep", Some(value));
        assert!(["true", "True", " TRUE\n", "yes", "1"].map(read).iter().all(|switch| *switch == Switch::On));
        assert!(["false", "False", "no", "0"].map(read).iter().all(|switch| *switch == Switch::Off));
        assert!(["", "ture", "always"].map(read).iter().all(|switch| matches!(switch, Switch::Unclear(_))));
        assert_eq!(Switch::read("keep", None), Switch::Off);
    }
}
