//! The manual's loop that sends sessions to Pyroscope, against a mock of `/ingest`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};

use test_support::{Scratch, need_perf_events, need_programs, repo_path};

/// Answers each request with the next of `statuses`, or hangs up for a `None`. Returns the mock's
/// URL, and the first line of each request that came.
fn mock_store(statuses: Vec<Option<u16>>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        let statuses = statuses.into_iter().chain(std::iter::repeat(Some(200)));
        for (connection, status) in listener.incoming().zip(statuses) {
            let mut connection = connection.unwrap();
            sender.send(read_request(&connection)).unwrap();
            if let Some(status) = status {
                write!(connection, "HTTP/1.0 {status} Status\r\n\r\n").unwrap();
            }
        }
    });
    (url, requests)
}

fn read_request(connection: &TcpStream) -> String {
    let mut reader = BufReader::new(connection);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("Content-Length: "));
    let mut body = vec![0; length.unwrap().parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    assert!(body.starts_with(b"\x1f\x8b"), "the body is not gzipped");
    head[0].clone()
}

#[test]
fn each_recent_session_is_sent_until_it_is_taken_and_no_old_one_is() {
    if !(need_perf_events() && need_programs(&["curl"])) {
        return;
    }
    let manual = std::fs::read_to_string(repo_path("docs/continuous.md")).unwrap();
    let recipe = manual.split("```").find(|block| block.contains("/ingest?"));
    let recipe = recipe.unwrap().strip_prefix("sh").unwrap();
    let scratch = Scratch::default();
    scratch.write("send", recipe.replace("/var/lib/operf", "oprofile_data"));
    scratch.sh(
        "cc -O2 -pthread $WORKLOADS/spin.c -o spin; operf ./spin 100; cd oprofile_data/samples
         for minutes in 70 30 20; do
             cp -a current $(date -u -d \"$minutes minutes ago\" +%Y%m%dT%H%M%SZ)
         done",
    );
    // For each run of the loop: the answers to its requests, and which sessions are sent by then.
    let runs: [(&[_], _); 5] = [
        (&[None], "---"),
        (&[Some(302), Some(429)], "---"),
        (&[Some(422), Some(200)], "--x"),
        (&[Some(200)], "-xx"),
        (&[], "-xx"),
    ];
    let (url, requests) = mock_store(runs.iter().flat_map(|run| run.0.to_vec()).collect());
    for (answers, sent) in runs {
        let ran = scratch.sh(&format!(
            "STORE={url} no_proxy=127.0.0.1 sh send
             for session in oprofile_data/samples/2*Z; do
                 if [ -e $session/sent ]; then printf x; else printf -; fi
             done"
        ));
        let requests: Vec<_> = requests.try_iter().collect();
        assert_eq!(
            (requests.len(), &*ran.stdout),
            (answers.len(), sent),
            "{ran:?}"
        );
        let start = "POST /ingest?format=pprof&name=operf{host=";
        assert!(requests.iter().all(|line| line.starts_with(start)));
    }
}
