//! Waits until a release's webhooks answer, and sets what could not be set before they existed.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::api::{Address, Api, Request};
use super::{Progress, bootstrap, callers, marks, ownership};
use crate::error::{Error, Result};
use crate::manifest::Fields;
use crate::secrets::recipe::{Caller, CallerKind, Recipe, Service};

const PAUSE: Duration = Duration::from_millis(500);
const PROBE_PATIENCE: Duration = Duration::from_secs(10);
const REMINDER: Duration = Duration::from_secs(15);

/// What is not ready yet.
type Waiting = Option<String>;

/// Returns the last obstacle if the time runs out.
pub fn wait(api: &Api, recipe: &Recipe, timeout: Duration, progress: Progress<'_>) -> Result<Waiting> {
    let deadline = Instant::now() + timeout;
    let mut pending: Vec<&Caller> = recipe.callers.iter().filter(|caller| !caller.calls.is_empty()).collect();
    let (mut told, mut told_at) = (String::new(), Instant::now());
    loop {
        // One backend may need another's caBundle, so each round tends to all of them.
        let mut obstacles = Vec::new();
        for caller in std::mem::take(&mut pending) {
            if let Some(obstacle) = tend(api, recipe, caller, deadline, progress)? {
                obstacles.push(format!("{caller}: {obstacle}"));
                pending.push(caller);
            }
        }
        let obstacles = obstacles.join("\n");
        if pending.is_empty() || Instant::now() >= deadline {
            return Ok((!pending.is_empty()).then_some(obstacles));
        }
        if told != obstacles || told_at.elapsed() > REMINDER {
            obstacles.lines().for_each(|obstacle| progress(&format!("waiting for {obstacle}")));
            (told, told_at) = (obstacles, Instant::now());
        }
        std::thread::sleep(PAUSE);
    }
}

/// Gives a caller the conversion and the caBundles that it can have by now, and tells what it still waits for.
fn tend(
    api: &Api,
    recipe: &Recipe,
    caller: &Caller,
    deadline: Instant,
    progress: Progress<'_>,
) -> Result<Waiting> {
    let address = callers::address(caller);
    let is_awaited = caller
        .calls
        .iter()
        .any(|call| call.service.is_some() || call.made().is_some() || call.body.is_some());
    let Some(live) = api.get(&address)? else {
        return Ok(is_awaited.then(|| "it does not exist yet".to_owned()));
    };
    let silence = probe_all(api, caller, deadline)?;
    let mut wanted = live.clone();
    if let Some(conversion) = caller.deferred_conversion().filter(|_| silence.is_none()) {
        write_conversion(&mut wanted, caller, conversion);
    }
    if caller.has_made_bundle() {
        marks::claim(&mut wanted, recipe);
        let made = bootstrap::known_bundles(api, recipe)?;
        for call in &caller.calls {
            if let Some(bundle) = call.made().and_then(&made) {
                callers::trust(&mut wanted, caller, call, &bundle);
            }
        }
    }
    if caller.kind == CallerKind::CustomResourceDefinition {
        callers::mark_conversion(recipe, caller, &mut wanted);
    }
    if wanted != live {
        if !ownership::store(api, &address, &wanted)? {
            return Ok(Some("it keeps changing".to_owned()));
        }
        progress(&format!("updated {caller}"));
    }
    let bare = caller.calls.iter().find(|call| {
        (call.service.is_some() || call.made().is_some()) && callers::bundle(&wanted, caller, call).is_none()
    });
    Ok(silence.or(bare.map(|call| match call.made() {
        Some(_) => "it has no caBundle, and its CA does not exist: run trueup bootstrap".to_owned(),
        None => "it has no caBundle yet".to_owned(),
    })))
}

/// Puts a conversion in place, around the caBundle that is there.
fn write_conversion(definition: &mut Json, caller: &Caller, conversion: &Json) {
    let path = callers::bundle_path(caller, &caller.calls[0]);
    let bundle = ownership::find(definition, &path).cloned();
    definition["spec"]["conversion"] = conversion.clone();
    if let Some(Json::Object(config)) = ownership::find_mut(definition, &path[..path.len() - 1]) {
        if let Some(bundle) = bundle {
            config.entry("caBundle").or_insert(bundle);
        }
        if let Some(Json::Object(service)) = config.get_mut("service") {
            service.entry("port").or_insert(443.into());
        }
    }
}

/// Why the first of a caller's Services that does not answer is silent.
fn probe_all(api: &Api, caller: &Caller, deadline: Instant) -> Result<Waiting> {
    let services: BTreeSet<&Service> = caller.calls.iter().filter_map(|call| call.service.as_ref()).collect();
    for service in services {
        if let Some(silence) = probe(api, service, deadline)? {
            return Ok(Some(silence));
        }
    }
    Ok(None)
}

/// Any reply from the backend counts. The API server's own errors do not.
fn probe(api: &Api, service: &Service, deadline: Instant) -> Result<Waiting> {
    let address = Address::new("v1", "services", &service.namespace, &service.proxy_name());
    let patience =
        deadline.saturating_duration_since(Instant::now()).clamp(Duration::from_secs(2), PROBE_PATIENCE);
    let reply = match api.send_once(&Request::get(format!("{}/proxy/", address.path())), patience) {
        Ok(reply) => reply,
        Err(error) => return Ok(Some(error.message)),
    };
    let is_about_service = matches!(reply.body["details"]["kind"].text(), "services" | "endpoints");
    // A backend that is built like an API server refuses a stranger with a Status too.
    let is_backends = reply.body["kind"] != "Status"
        || (matches!(reply.status, 401 | 403 | 404 | 405) && !is_about_service);
    if is_backends {
        return Ok(None);
    }
    match reply.status {
        403 => Err(Error::new(format!("cannot probe {address}: {}", reply.reason(&address)))),
        // The server says this of a Service that has never had endpoints, too.
        404 => Ok(Some(format!("no endpoints available for service {:?}, or no such Service", service.name))),
        _ => Ok(Some(reply.reason(&address))),
    }
}
