//! Settings from the `AWS_*` variables and the shared files. Nothing here touches the network.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, io};

use super::sign::S3Credentials;
use crate::error::{Context, Result, bail};

pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) struct Environment<'a> {
    variables: Variables<'a>,
    profile_name: String,
    profile: HashMap<String, String>,
    /// The entries of the `services` section that the profile names, if it names one that exists.
    services: Option<Vec<(String, String)>>,
}

impl<'a> Environment<'a> {
    pub fn load(variables: Variables<'a>) -> Result<Self> {
        let mut this = Environment { variables, profile_name: String::new(), profile: HashMap::new(), services: None };
        let chosen = this.variable("AWS_PROFILE");
        let name = chosen.clone().unwrap_or_else(|| "default".to_owned());
        let config = this.shared_file("AWS_CONFIG_FILE", "config")?;
        let credentials = this.shared_file("AWS_SHARED_CREDENTIALS_FILE", "credentials")?;
        // A later section overrides an earlier one.
        let sections = [
            if name == "default" { section(&config, &["default"]) } else { None },
            section(&config, &["profile", &name]),
            section(&credentials, &name.split_whitespace().collect::<Vec<_>>()),
        ];
        if chosen.is_some() && sections.iter().all(Option::is_none) {
            bail!(InvalidInput, "AWS_PROFILE names `{name}`, which is in neither the config nor the credentials file");
        }
        this.profile_name = name;
        this.profile = sections.into_iter().flatten().flatten().collect();
        this.services = this.profile.get("services").and_then(|name| section(&config, &["services", name]));
        Ok(this)
    }

    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<String> {
        (self.variables)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The first of the variables that is set, or else the profile's entry.
    pub fn setting(&self, variables: &[&str], key: &str) -> Option<String> {
        variables.iter().find_map(|name| self.variable(name)).or_else(|| self.profile.get(key).cloned())
    }

    /// The endpoint, if one is set. A broken reference to one is an error, or signed requests would go to Amazon.
    pub fn endpoint(&self) -> Result<Option<String>> {
        const FOR_S3: &str = "s3.endpoint_url";
        let variables = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
        if let Some(url) = variables.iter().find_map(|name| self.variable(name)) {
            return Ok(Some(url));
        }
        if let (Some(name), None) = (self.profile.get("services"), &self.services) {
            bail!(
                InvalidInput,
                "the AWS profile `{}` names `[services {name}]`, which the config file lacks",
                self.profile_name
            );
        }
        let of_services = self.services.iter().flatten().rfind(|(key, _)| key == FOR_S3).map(|(_, url)| url);
        Ok(of_services.or(self.profile.get(FOR_S3)).or(self.profile.get("endpoint_url")).cloned())
    }

    /// The keys and the token, all from one place, since a token belongs to its keys.
    pub fn credentials(&self) -> Result<Option<S3Credentials>> {
        const NAMES: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        let mut parts = NAMES.map(|name| self.variable(name));
        if parts[..2] == [None, None] {
            let indirect = ["role_arn", "sso_session", "sso_start_url", "credential_process"];
            if let Some(key) = indirect.iter().find(|key| self.profile.contains_key(**key)) {
                bail!(
                    Unsupported,
                    "the AWS profile `{}` gets its keys through `{key}`, which is not supported; \
                     set the variables that `aws configure export-credentials --format env` prints",
                    self.profile_name
                );
            }
            parts = NAMES.map(|name| self.profile.get(&name.to_ascii_lowercase()).cloned());
        }
        match parts {
            [Some(key_id), Some(secret), token] => Ok(Some(S3Credentials { key_id, secret, token })),
            [None, None, _] => Ok(None),
            _ => bail!(InvalidInput, "only one of {} and {} is set", NAMES[0], NAMES[1]),
        }
    }

    fn shared_file(&self, variable: &str, name: &str) -> Result<String> {
        let home = || self.variable("HOME").or_else(|| self.variable("USERPROFILE")).map(PathBuf::from);
        let path = self.variable(variable).map(PathBuf::from).or_else(|| Some(home()?.join(".aws").join(name)));
        let Some(path) = path else { return Ok(String::new()) };
        match fs::read_to_string(&path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(String::new())
            }
            text => text.in_file(|| path.display()),
        }
    }
}

/// The entries under the heading of those words, if the file has it. A nested one has the key `outer.inner`.
fn section(file: &str, heading: &[&str]) -> Option<Vec<(String, String)>> {
    let mut entries = None;
    let mut is_inside = false;
    let mut parent = None::<(String, usize)>;
    for line in file.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let indent = line.len() - line.trim_start().len();
        if let Some((words, _)) = line.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = words.split_whitespace().eq(heading.iter().copied());
            parent = None;
            if is_inside {
                entries.get_or_insert_with(Vec::new);
            }
        } else if is_inside {
            let Some((key, value)) = line.split_once('=') else { continue };
            let mut key = key.trim().to_ascii_lowercase();
            let value = value.trim();
            // What is indented under a key without a value belongs to that key.
            match &parent {
                Some((outer, outer_indent)) if indent > *outer_indent => key = format!("{outer}.{key}"),
                _ if value.is_empty() => parent = Some((key.clone(), indent)),
                _ => parent = None,
            }
            if !value.is_empty() {
                entries.get_or_insert_default().push((key, value.to_owned()));
            }
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::storage::tests::TempDir;

    const CONFIG: &str = "[default]\nregion = eu-west-1\n[profile  work] ; note\nregion=us-west-2\n\
        sts =\n  region = nested\naws_access_key_id = stale\n[profile role]\nrole_arn = x\n";
    const CREDENTIALS: &str = "[work]\n# aws_session_token = old\naws_access_key_id = id\naws_secret_access_key = s=\n";

    fn resolve(given: &[(&str, &str)]) -> Result<String, ErrorKind> {
        let home = TempDir::new();
        fs::create_dir(home.0.join(".aws")).unwrap();
        fs::write(home.0.join(".aws/config"), CONFIG).unwrap();
        fs::write(home.0.join(".aws/credentials"), CREDENTIALS).unwrap();
        let all: HashMap<_, _> = given.iter().copied().chain([("HOME", home.0.to_str().unwrap())]).collect();
        let variables = |name: &str| all.get(name).map(|value| value.to_string());
        let environment = Environment::load(&variables).map_err(|error| error.kind())?;
        let keys = environment.credentials().map_err(|error| error.kind())?;
        let keys = keys.map(|keys| format!(" {} {} {:?}", keys.key_id, keys.secret, keys.token));
        Ok(environment.setting(&["AWS_REGION"], "region").unwrap() + &keys.unwrap_or_default())
    }

    #[test]
    fn variables_come_before_the_credentials_file_and_that_before_the_config_file() {
        assert_eq!(resolve(&[]).unwrap(), "eu-west-1");
        assert_eq!(resolve(&[("AWS_PROFILE", "work"), ("AWS_SESSION_TOKEN", "t")]).unwrap(), "us-west-2 id s= None");
        let given =
            [("AWS_PROFILE", "work"), ("AWS_REGION", "r"), ("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b")];
        assert_eq!(resolve(&given).unwrap(), "r a b None");
    }

    #[test]
    fn a_services_section_comes_between_the_variables_and_the_profile() {
        let home = TempDir::new();
        let config = "[profile a]\nservices = own\nendpoint_url = general\n[profile b]\nservices = gone\n\
            [profile c]\nservices = other\nendpoint_url = general\n[services other]\nsts =\n  endpoint_url = sts\n\
            [services own]\ns3 =\n  endpoint_url = own\nsts =\n  endpoint_url = sts\n";
        fs::write(home.0.join("config"), config).unwrap();
        let endpoint = |profile: &str, variable: &str| {
            let variables = |name: &str| match name {
                "AWS_CONFIG_FILE" => Some(home.0.join("config").display().to_string()),
                "AWS_PROFILE" => Some(profile.to_owned()),
                "AWS_ENDPOINT_URL" => Some(variable.to_owned()),
                _ => None,
            };
            Environment::load(&variables).unwrap().endpoint().map(Option::unwrap).map_err(|error| error.kind())
        };
        assert_eq!(
            [endpoint("a", ""), endpoint("a", "set"), endpoint("c", "")].map(Result::unwrap),
            ["own", "set", "general"]
        );
        assert_eq!(endpoint("b", ""), Err(ErrorKind::InvalidInput));
    }

    #[test]
    fn settings_that_cannot_be_followed_are_errors() {
        assert_eq!(resolve(&[("AWS_PROFILE", "absent")]), Err(ErrorKind::InvalidInput));
        assert_eq!(resolve(&[("AWS_ACCESS_KEY_ID", "a")]), Err(ErrorKind::InvalidInput));
        assert_eq!(resolve(&[("AWS_PROFILE", "role")]), Err(ErrorKind::Unsupported));
    }
}
