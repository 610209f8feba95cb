//! A cluster in memory, and recipes written as short texts.

use data_encoding::BASE64;
use serde_json::{Value as Json, json};
use trueup::cluster::Address;
use trueup::cluster::bootstrap::{Aim, Consent, KeyAddress, Manner, Rotation, Round, Snapshot, plan};
use trueup::cluster::state::{State, Stored};
use trueup::secrets::recipe::{Class, Expr, Generator, Key, Part, Recipe, SecretRecipe, Step};

use crate::cluster::server::decoded;

pub fn command() -> Aim {
    Aim::Command(Consent::default())
}

pub fn yes() -> Aim {
    Aim::Command(Consent { is_general: true, ..Consent::default() })
}

pub fn overwrite(label: &str) -> Aim {
    Aim::Command(Consent { overwrite: vec![label.to_owned()], ..Consent::default() })
}

/// `SECRET/KEY` is in the namespace `apps`.
fn key_name(label: &str) -> KeyAddress {
    let mut parts = label.rsplit('/').map(str::to_owned);
    let (key, secret) = (parts.next().unwrap(), parts.next().unwrap());
    KeyAddress { namespace: parts.next().unwrap_or("apps".to_owned()), secret, key }
}

#[derive(Default)]
struct Steps(Vec<(String, Step)>);

impl Steps {
    fn output(&mut self, name: &str, generator: Generator, arguments: Vec<Expr>, part: Part) -> Expr {
        let index = self.0.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.0.push((name.to_owned(), Step { generator, arguments }));
            self.0.len() - 1
        });
        Expr::Output(index, part)
    }

    fn named(&mut self, name: &str) -> Expr {
        let text = |text: &str| Expr::Text(text.to_owned());
        let mut authority =
            |part| self.output("ca", Generator::Authority, vec![text("app-ca"), Expr::Int(365)], part);
        match name.split_once(' ').unwrap_or((name, "")) {
            ("ca", _) => authority(Part::Certificate),
            (half @ ("crt" | "key"), host) => {
                let (none, hosts) = (Expr::List([].into()), Expr::List([text(host)].into()));
                let arguments = vec![text("app"), none, hosts, Expr::Int(365), authority(Part::Whole)];
                let part = if half == "crt" { Part::Certificate } else { Part::Key };
                self.output(host, Generator::Signed, arguments, part)
            }
            ("lower", inner) => Expr::call("lower", self.named(inner)),
            ("read", key) => {
                self.output(name, Generator::SecretKey, vec![text("source"), text(key)], Part::Whole)
            }
            _ => self.output(name, Generator::RandAlphaNum, vec![Expr::Int(16)], Part::Whole),
        }
    }
}

/// Each key's text, in which `{a}` is a draw, `{lower a}` a function of it, `{crt HOST}`, `{key HOST}` and `{ca}`
/// certificates, and `{read KEY}` a key of the Secret `source`. The text `changeme` is the chart's default.
pub fn recipe(keys: &[(&str, &str)]) -> Recipe {
    let (mut recipe, mut steps) = (Recipe::empty("demo", "apps"), Steps::default());
    for (label, text) in keys {
        let pieces = text.split(['{', '}']).enumerate().filter(|(_, piece)| !piece.is_empty());
        let parts: Vec<Expr> = pieces
            .map(|(at, piece)| if at % 2 == 1 { steps.named(piece) } else { Expr::Text(piece.to_owned()) })
            .collect();
        let mut key = match &parts[..] {
            [] => Key::new(Class::Empty, Expr::Text(String::new())),
            [only @ Expr::Text(_)] => Key::new(Class::Static, only.clone()),
            [only @ Expr::Output(..)] => Key::new(Class::Generated, only.clone()),
            _ => Key::new(Class::Derived, Expr::Join(parts.into())),
        };
        key.is_chart_default = text.contains("changeme");
        let KeyAddress { namespace, secret: name, key: key_name } = key_name(label);
        if !recipe.secrets.iter().any(|secret| secret.name == name) {
            let shell = Some(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name } }));
            recipe.secrets.push(SecretRecipe {
                namespace,
                name: name.clone(),
                shell,
                ..SecretRecipe::default()
            });
        }
        recipe.secrets.iter_mut().find(|secret| secret.name == name).unwrap().keys.insert(key_name, key);
    }
    recipe.steps = steps.0.into_iter().map(|(_, step)| step).collect();
    recipe
}

#[derive(Clone, Default)]
pub struct Memory(pub Snapshot);

impl Memory {
    pub fn with(recipe: &Recipe) -> Self {
        let mut memory = Self::default();
        memory.follow(recipe, &command());
        memory
    }

    pub fn plan(&self, recipe: &Recipe, aim: &Aim) -> Round {
        let mut snapshot = self.0.clone();
        for namespace in recipe.state_namespaces() {
            let address = Address::secret(namespace, &recipe.state_name(namespace));
            let secret = self.0.secrets.get(&(namespace.to_owned(), address.name.clone())).cloned();
            snapshot.states.insert(namespace.to_owned(), Stored::new(secret, address).unwrap());
        }
        plan(recipe, &snapshot, aim)
    }

    /// Makes the first `count` writes of a plan that has no problems.
    pub fn write(&mut self, plan: &Round, count: usize) {
        for write in plan.writes.iter().take(count).filter(|_| plan.problems.is_empty()) {
            let (address, mut body) = (&write.address, write.body.clone());
            if write.manner == Manner::Roll {
                let (_, workload) =
                    self.0.workloads.iter_mut().find(|(known, _)| known.name == address.name).unwrap();
                json_patch::merge(workload.as_mut().unwrap(), &body);
                continue;
            }
            body["metadata"]["resourceVersion"] = "1".into();
            match address.plural.as_str() {
                "secrets" => self.0.secrets.insert((address.namespace.clone(), address.name.clone()), body),
                _ => self
                    .0
                    .callers
                    .insert(format!("{}/{}", body["kind"].as_str().unwrap(), address.name), body),
            };
        }
    }

    /// A whole run. Returns all that it said.
    pub fn run(&mut self, recipe: &Recipe, aim: &Aim) -> String {
        let plan = self.plan(recipe, aim);
        self.write(&plan, usize::MAX);
        let refusals = plan.problems.iter().map(|problem| format!("refused: {problem}"));
        let notices = plan.notices.iter().map(|notice| notice.text.clone());
        refusals.chain(notices).chain(plan.remarks.clone()).collect::<Vec<_>>().join("\n")
    }

    /// A run that is not refused, and that leaves nothing for a second one.
    #[track_caller]
    pub fn follow(&mut self, recipe: &Recipe, aim: &Aim) -> String {
        let said = self.run(recipe, aim);
        assert!(!said.contains("refused"), "{said}");
        let again = self.plan(recipe, aim);
        assert_eq!(Vec::from_iter(again.writes.iter().map(|write| &write.description)), [""; 0]);
        said
    }

    pub fn state(&self, namespace: &str) -> State {
        let name = Recipe::empty("demo", "apps").state_name(namespace);
        State::parse(&self.0.secrets[&(namespace.to_owned(), name)]).unwrap()
    }

    pub fn stored_recipe(&self) -> Recipe {
        self.state("apps").ledgers[0].recipe.clone()
    }

    pub fn rotation(&self, label: &str) -> Rotation {
        Rotation { key: key_name(label), from: self.get(label).into_bytes(), includes_authority: false }
    }

    #[track_caller]
    pub fn rotate(&mut self, label: &str) {
        self.follow(&self.stored_recipe(), &Aim::Rotate(self.rotation(label)));
    }

    /// The values that `restore` offers.
    pub fn earlier(&self, label: &str) -> Vec<String> {
        let (name, live) = (key_name(label), self.get(label));
        let state = self.state(&name.namespace);
        let earlier =
            state.history_of(&name.secret, &name.key).map(|history| history.earlier(live.as_bytes()));
        earlier.iter().flatten().map(|version| String::from_utf8(version.content.clone()).unwrap()).collect()
    }

    pub fn restoring(&self, label: &str, number: usize) -> Aim {
        let name = key_name(label);
        let state = self.state(&name.namespace);
        let version = state.history_of(&name.secret, &name.key).unwrap().earlier(self.get(label).as_bytes())
            [number - 1];
        Aim::Restore(name, version.clone())
    }

    #[track_caller]
    pub fn restore(&mut self, label: &str, number: usize) {
        self.follow(&self.stored_recipe(), &self.restoring(label, number));
    }

    pub fn secret(&mut self, label: &str) -> &mut Json {
        let KeyAddress { namespace, secret, .. } = key_name(label);
        let blank = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": secret, "resourceVersion": "1" } });
        self.0.secrets.entry((namespace, secret)).or_insert(blank)
    }

    pub fn get(&self, label: &str) -> String {
        let KeyAddress { namespace, secret, key } = key_name(label);
        self.0
            .secrets
            .get(&(namespace, secret))
            .map(|secret| decoded(&secret["data"][key]))
            .unwrap_or_default()
    }

    /// As someone else would.
    pub fn set(&mut self, label: &str, value: &str) {
        self.secret(label)["data"][key_name(label).key] = BASE64.encode(value.as_bytes()).into();
    }

    /// The whole Secret that has this key.
    pub fn delete(&mut self, label: &str) {
        let KeyAddress { namespace, secret, .. } = key_name(label);
        self.0.secrets.remove(&(namespace, secret));
    }
}
