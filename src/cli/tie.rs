//! `trueup tie`, which only the repair Jobs run.

use std::time::{Duration, Instant};

use http::Method;
use serde_json::{Value as Json, json};

use crate::cluster::{Address, Api, Connection, Request};
use crate::error::{Error, Failure};

const PATIENCE: Duration = Duration::from_secs(100);

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The Jobs' namespace
    job_namespace: String,
    /// A Job, and the path in the API of the object that is to own it
    #[arg(value_name = "JOB=OWNER", value_parser = job_and_owner)]
    ties: Vec<(String, String)>,
    /// Wait until each Job has succeeded
    #[arg(long)]
    when_done: bool,
    /// Delete this Job, so that the engine makes it again
    #[arg(long, value_name = "JOB")]
    restart: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

fn job_and_owner(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(job, owner)| (job.to_owned(), owner.to_owned())).ok_or("expected JOB=OWNER")
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let api = Api::connect(&arguments.connection)?;
    let address = |job: &str| Address::new("batch/v1", "jobs", &arguments.job_namespace, job);
    for (job, owner) in &arguments.ties {
        let job = address(job);
        if arguments.when_done {
            wait_for(&api, &job.path(), |live| live["status"]["completionTime"].is_string())?;
        }
        let owner = wait_for(&api, owner, |_| true)?;
        let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
        let reference =
            json!({ "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid });
        let request = Request {
            method: Method::PATCH,
            body: Some(&json!({ "metadata": { "ownerReferences": [reference] } })),
            content_type: "application/merge-patch+json",
            ..Request::get(format!("{}?fieldManager=trueup", job.path()))
        };
        api.send(&request)?.or_error("write", &job)?;
    }
    if let Some(job) = arguments.restart.as_deref().map(address) {
        let path = format!("{}?propagationPolicy=Background", job.path());
        let reply = api.send(&Request { method: Method::DELETE, ..Request::get(path) })?;
        if reply.status != 404 {
            reply.or_error("delete", &job)?;
        }
    }
    Ok(())
}

fn wait_for(api: &Api, path: &str, is_ready: impl Fn(&Json) -> bool) -> Result<Json, Failure> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let reply = api.send(&Request::get(path.to_owned()))?;
        if reply.is_ok() && is_ready(&reply.body) {
            return Ok(reply.body);
        }
        if Instant::now() > deadline || !(reply.is_ok() || reply.status == 404) {
            let message = format!("{path} is not ready: the API server answers {}", reply.status);
            return Err(Failure::Unmet(Error::new(message)));
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}
