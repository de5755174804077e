//! A caller that sends too much, or too slowly, costs its own connection and bounded memory.

use std::time::Duration;

use lateen_model::Handler;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    frames::{self, *},
    peers::{App, GET, OK, Wire, eventually, status},
    rig::{APP, Rig},
};

/// Well above what the kernel's buffers hold on the way.
const TOO_MUCH: usize = 128 << 20;
const BUFFERED: usize = TOO_MUCH / 2;
const ENHANCE_YOUR_CALM: [u8; 4] = [0, 0, 0, 11];

/// It answers a request for `/` with no more than a host, and takes no notice of any other.
fn stalling_app() -> App {
    App::new(|mut wire, _| {
        while wire.head().is_some_and(|head| head.starts_with("GET / ") && !head.contains("x-stall")) {
            wire.send(OK);
        }
        std::thread::sleep(Duration::from_secs(20));
    })
}

fn goaway_code(caller: &mut Wire) -> Option<[u8; 4]> {
    std::iter::from_fn(|| frames::next(caller))
        .find(|(kind, ..)| *kind == GOAWAY)
        .map(|(.., it)| it[4..8].try_into().unwrap())
}

#[test]
fn resets_that_a_caller_sends_or_provokes_end_its_connection() {
    let app = App::answering("");
    let healthy = stalling_app();
    let mut rig = Rig::new(&app);
    let sent = |stream| frame(RESET, 0, stream, &[0, 0, 0, 8]);
    let provoked = |stream| frame(WINDOW_UPDATE, 0, stream, &[0x7f, 0xff, 0xff, 0xff]);
    for ending in [&sent as &dyn Fn(u32) -> Vec<u8>, &provoked] {
        let mut caller = frames::connect(&rig);
        let mut reader = Wire(std::io::BufReader::new(caller.0.get_ref().try_clone().unwrap()));
        let code = std::thread::spawn(move || goaway_code(&mut reader));
        let streams = (1..40_000).step_by(2).take_while(|_| !code.is_finished());
        streams.take_while(|stream| caller.send([frames::get(*stream, &[]), ending(*stream)].concat())).count();
        assert_eq!(code.join().unwrap().unwrap_or(ENHANCE_YOUR_CALM), ENHANCE_YOUR_CALM);
    }
    rig.change(|rig| rig.upstream = Rig::new(&healthy).upstream.clone());
    rig.assert_serving();
}

#[test]
fn frames_that_carry_nothing_are_bounded() {
    let app = stalling_app();
    let rig = Rig::new(&app);
    let unfinished = frame(HEADERS, 0, 1, &block("GET", &[]));
    let open = frame(HEADERS, END_HEADERS, 1, &block("POST", &[]));
    for (start, repeated) in [(unfinished, frame(CONTINUATION, 0, 1, &[])), (open, frame(DATA, 0, 1, &[]))] {
        let mut caller = frames::connect(&rig);
        caller.send([start, repeated.repeat(5000)].concat());
        assert_eq!(frames::outcome(&mut caller, 1), Outcome::ConnectionEnded);
    }
    // These are answered one by one, so a caller that does not read is no longer read from.
    for repeated in [frame(PING, 0, 0, &[0; 8]), frame(SETTINGS, 0, 0, &[])] {
        let mut caller = frames::connect(&rig);
        assert!(caller.flood(&repeated, TOO_MUCH) < BUFFERED);
        rig.assert_serving();
    }
    // These are not kept at all.
    let mut caller = frames::connect(&rig);
    caller.send((1..100_000).step_by(2).flat_map(|stream| frame(PRIORITY, 0, stream, &[0; 5])).collect::<Vec<_>>());
    caller.send(frames::get(1, &[]));
    assert_eq!(frames::outcome(&mut caller, 1), Outcome::Ok);
}

#[test]
fn a_head_is_limited_by_its_decoded_size_and_its_count_of_headers() {
    let app = App::ok();
    let rig = Rig::new(&app);
    let with = |headers: String| status(&rig.ask(format!("GET / HTTP/1.1\r\nhost: app\r\n{headers}\r\n")));
    assert_eq!([59, 61].map(|size| with(format!("cookie: {}\r\n", "a".repeat(size << 10)))), [200, 431]);
    assert_eq!([99, 100].map(|count| with("x: y\r\n".repeat(count))), [200, 431]);

    // One cookie goes into the compression table, and each further byte stands for it again.
    let repeated = |count| {
        [block("GET", &[]), vec![0x40], string(b"cookie"), string(&[b'a'; 3000]), vec![0x80 | 62; count]].concat()
    };
    for (block, is_taken) in [(repeated(10), true), (repeated(30), false), (block("GET", &[("x", "y"); 101]), false)] {
        let mut caller = frames::connect(&rig);
        caller.send(frame(HEADERS, END_HEADERS | END_STREAM, 1, &block));
        assert_eq!(frames::outcome(&mut caller, 1) == Outcome::Ok, is_taken);
    }
    assert_eq!(app.heard().len(), 3);
}

#[test]
fn a_sender_is_held_to_the_pace_of_the_receiver() {
    let app = stalling_app();
    let mut rig = Rig::new(&app);
    let mut caller = rig.connect();
    caller.send("POST / HTTP/1.1\r\nhost: app\r\ntransfer-encoding: chunked\r\n\r\n");
    assert!(caller.flood(&[&b"400\r\n"[..], &[b'a'; 1024], b"\r\n1\r\na\r\n"].concat(), TOO_MUCH) < BUFFERED);

    let mut caller = rig.connect();
    caller.send("GET / HTTP/1.1\r\nhost: app\r\nx-stall: yes\r\n\r\n");
    assert!(caller.flood(GET.as_bytes(), TOO_MUCH) < BUFFERED);

    rig.change(|rig| rig.chain().handler = Handler::tcp(APP));
    assert!(rig.connect().flood(b"x\r\n\r\n", TOO_MUCH) < BUFFERED);
}

#[test]
fn a_slow_reader_holds_up_the_application() {
    let app = App::new(|mut wire, heard| {
        wire.head();
        wire.send(format!("HTTP/1.1 200 OK\r\ncontent-length: {TOO_MUCH}\r\n\r\n"));
        heard.note(wire.flood(b"a", TOO_MUCH).to_string());
    });
    let rig = Rig::new(&app);
    let (mut first, mut second) = (rig.connect(), frames::connect(&rig));
    first.send(GET);
    second.send(frames::get(1, &[]));
    let taken = eventually(|| Some(app.heard()).filter(|heard| heard.len() == 2));
    assert!(taken.iter().all(|count| count.parse::<usize>().unwrap() < BUFFERED), "{taken:?}");
}

#[test]
fn tiny_frames_that_are_not_read_end_their_connection() {
    let app = App::ok();
    let rig = Rig::with(app.address, |rig| {
        let mut route = crate::rig::route();
        let delay = lateen_model::Delay { time: Duration::from_secs(60), share: lateen_model::Fraction::ALL };
        route.fault = Some(lateen_model::Fault { delay: Some(delay), abort: None });
        rig.chain().handler = crate::rig::http(route, Default::default());
    });
    let mut caller = frames::connect(&rig);
    caller.send([frame(HEADERS, END_HEADERS, 1, &block("POST", &[])), frame(DATA, 0, 1, b"a").repeat(50_000)].concat());
    assert_eq!(frames::outcome(&mut caller, 1), Outcome::ConnectionEnded);
}

#[test]
fn callers_beyond_the_cap_wait_for_room() {
    let app = App::ok();
    let rig = Rig::limited(app.address, 2, |_| {});
    let mut callers = [(); 3].map(|()| rig.connect());
    callers.iter_mut().for_each(|caller| assert!(caller.send(GET)));
    let [mut first, mut second, mut third] = callers;
    assert!(first.message().is_some() && second.message().is_some());
    assert_eq!((rig.proxy.open_connections(), app.heard().len()), (2, 2));
    drop(first);
    assert_eq!(status(&third.message().unwrap()), 200);
}

#[tokio::test(start_paused = true)]
async fn a_head_that_never_ends_is_given_up() {
    let app = App::ok();
    let rig = Rig::new(&app);
    for (start, limit) in [(&b"GET / HTTP/1.1\r\nhost"[..], 30), (b"PRI * HTTP/2.0\r\n\r\n", 15)] {
        let mut caller = rig.connect();
        caller.send(start);
        caller.0.get_ref().set_nonblocking(true).unwrap();
        let mut caller = tokio::net::TcpStream::from_std(caller.0.into_inner()).unwrap();
        let begun = tokio::time::Instant::now();
        let _ = caller.read_to_end(&mut Vec::new()).await;
        assert!((limit..limit + 20).contains(&begun.elapsed().as_secs()), "{:?}", begun.elapsed());
        let _ = caller.shutdown().await;
    }
}
