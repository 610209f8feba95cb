//! Serves the repositories in a folder over HTTP, which is the only way in that Flux and Argo CD share.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const ADDRESS: &str = "127.0.0.1:8418";

pub fn serve(root: PathBuf) {
    let listener = TcpListener::bind(ADDRESS).unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let root = root.clone();
            std::thread::spawn(move || answer(stream, &root));
        }
    });
}

fn answer(stream: TcpStream, root: &Path) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<String> =
        (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |wanted: &str| {
        let mut fields = head.iter().filter_map(|line| line.split_once(": "));
        fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map_or("", |(_, value)| value)
    };
    let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
    stream.read_exact(&mut body).ok()?;
    let mut words = head.first()?.split(' ');
    let (method, target) = (words.next()?, words.next()?);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut backend = Command::new("git");
    backend.arg("http-backend").env("GIT_PROJECT_ROOT", root).env("GIT_HTTP_EXPORT_ALL", "1");
    backend.envs([("REQUEST_METHOD", method), ("PATH_INFO", path), ("QUERY_STRING", query)]);
    backend.envs([
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
    ]);
    let mut backend =
        backend.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    backend.stdin.take()?.write_all(&body).ok()?;
    let reply = backend.wait_with_output().ok()?.stdout;
    let status = if reply.starts_with(b"Status: ") { "404 Not Found" } else { "200 OK" };
    stream.get_mut().write_all(&[format!("HTTP/1.0 {status}\r\n").as_bytes(), &reply].concat()).ok()
}
