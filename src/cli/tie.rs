//! `trueup tie`, which only a repair Job runs.

use std::time::{Duration, Instant};

use http::Method;
use serde_json::json;

use crate::cluster::{Address, Api, Connection, Request};
use crate::error::{Error, Failure};

const PATIENCE: Duration = Duration::from_secs(100);

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The Job's namespace
    job_namespace: String,
    /// The Job's name
    job: String,
    /// The owner's path in the API
    owner: String,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (api, deadline) = (Api::connect(&arguments.connection)?, Instant::now() + PATIENCE);
    let job = Address::new("batch/v1", "jobs", &arguments.job_namespace, &arguments.job);
    let owner = loop {
        let reply = api.send(&Request::get(arguments.owner.clone()))?;
        if reply.status != 404 {
            break reply.or_error("read the owner of", &job)?;
        }
        if Instant::now() > deadline {
            return Err(Failure::Unmet(Error::new(format!("{} does not exist yet", arguments.owner))));
        }
        std::thread::sleep(Duration::from_secs(1));
    };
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
    Ok(())
}
