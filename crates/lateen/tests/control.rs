//! How `lateen control` starts and stops.
#![cfg(test)]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}\n";

fn control(config: &Path, address: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lateen"));
    command.arg("control").arg("--config").arg(config).env_remove("LATEEN_LOG");
    command.args(["secure", "plaintext", "monitoring"].map(|port| format!("--{port}-addr={address}")));
    command
}

/// Every port is taken, so an attempt to listen before loading would fail first, and say so.
#[test]
fn a_file_that_does_not_parse_is_fatal_before_anything_listens() {
    let (folder, taken) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let failure = || {
        let output = control(folder.path(), &taken.local_addr().unwrap().to_string()).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    fs::write(folder.path().join("service.yaml"), SERVICE).unwrap();
    assert!(failure().contains("cannot listen on 127.0.0.1"));

    fs::write(folder.path().join("broken.yaml"), "kind: Service\nspec: [\n").unwrap();
    let message = failure();
    assert!(message.starts_with("error:") && message.contains("broken.yaml:"), "{message}");
    assert!(!message.contains("cannot listen"), "{message}");
}

#[test]
fn it_is_ready_once_it_says_so_and_ends_cleanly_on_sigterm() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("service.yaml"), SERVICE).unwrap();
    let mut child = control(folder.path(), "127.0.0.1:0").stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let readiness = log.find_map(|line| Some(line.split_once("monitoring=")?.1.to_owned())).map(|address| {
        let (mut socket, mut response) = (TcpStream::connect(address)?, String::new());
        socket.write_all(b"GET /ready HTTP/1.0\r\n\r\n")?;
        socket.read_to_string(&mut response).map(|_| response)
    });
    let pid = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert!(readiness.unwrap().unwrap().starts_with("HTTP/1.0 200"));
}
