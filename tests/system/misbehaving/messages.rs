//! Messages that are malformed, cut short or too long.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::raw::{Raw, STARTUP, message, packet};
use crate::harness::Server;

#[test]
fn a_malformed_body_is_an_error_and_the_connection_goes_on() {
    let server = Server::start();
    server.connect().run("CREATE TABLE t AS SELECT 1 AS n");
    let mut raw = Raw::log_in(server.port());
    raw.send(&[message(b'P', b"\0SELECT $1::text\0\0\0"), message(b'S', b"")].concat());
    assert_eq!(raw.replies(), "1Z");
    let cases: [(u8, &[u8], &str); 15] = [
        (b'Q', b"SELECT 1", "08P01"),
        (b'Q', b"DELETE FROM t\0 WHERE false\0", "08P01"),
        (b'Q', b"SELECT '\xff'\0", "22021"),
        (b'P', b"\xff\0SELECT 1\0\0\0", "22021"),
        (b'P', b"s\0SELECT 1\0\0\x02\0\0\0\x17", "08P01"),
        (b'P', b"s\0SELECT 1\0\0\0junk", "08P01"),
        (b'B', b"\xff\0\0\0\0\0\x01\0\0\0\0\0\0", "22021"),
        (b'B', b"\0\0\0\0\0\x01\0\0\0\x01\xff\0\0", "22021"),
        (b'B', b"\0\0\0\0\0\x01\xff\xff\xff\xfe\0\0", "08P01"),
        (b'B', b"\0\0\0\0\0\x01\x7f\xff\xff\xffx\0\0", "08P01"),
        (b'B', b"\0\0\xff\xff", "08P01"),
        (b'C', b"Sname", "08P01"),
        (b'D', b"", "08P01"),
        (b'E', b"\0\0\0", "08P01"),
        (b'H', b"junk", "08P01"),
    ];
    for (kind, body, state) in cases {
        raw.send(&message(kind, body));
        if kind != b'Q' {
            raw.send(&message(b'S', b""));
        }
        assert_eq!(raw.replies(), format!("({state})Z"), "{}", body.escape_ascii());
    }
    assert_eq!(raw.ask("TABLE t"), "TDCZ");
    assert_eq!(raw.ask("COPY t FROM STDIN; \u{0}"), "(08P01)Z");
    raw.query("COPY t FROM STDIN");
    raw.send(&[message(b'd', b"\xff\n"), message(b'c', b"")].concat());
    assert_eq!(raw.replies(), "G(22021)Z");
}

#[test]
fn a_bad_header_ends_the_connection_without_waiting_for_the_body() {
    let server = Server::start();
    let headers: [&[u8]; 6] = [
        b"?",
        b"p\0\0\0\x08",
        b"Q\0\0\0\x03",
        b"Q\xff\xff\xff\xff",
        b"Q\x10\0\0\x01",
        b"S\0\0\x27\x11",
    ];
    for header in headers {
        let mut raw = Raw::log_in(server.port());
        raw.send(header);
        assert_eq!(raw.replies(), "(08P01).", "{}", header.escape_ascii());
    }
}

#[test]
fn a_bad_startup_packet_is_refused() {
    let server = Server::start();
    let cases = [
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "08P01"),
        (b"\0\0\x27\x11".to_vec(), "08P01"),
        (packet(b""), "08P01"),
        (packet(&STARTUP[..STARTUP.len() - 1]), "08P01"),
        (packet(&[STARTUP, b"junk"].concat()), "08P01"),
        (packet(b"\0\x03\0\0user\0\xff\0\0"), "22021"),
        (packet(b"\0\x02\0\0"), "0A000"),
        (packet(b"\x04\xd2\x16\x2e\0\0"), "08P01"),
    ];
    for (bytes, state) in cases {
        let mut raw = Raw::connect(server.port());
        raw.send(&bytes);
        assert_eq!(raw.replies(), format!("({state})."), "{}", bytes.escape_ascii());
    }
}

#[test]
fn a_length_that_never_arrives_takes_no_memory_and_one_that_does_is_bounded() {
    let server = Server::start_with(&["--memory", "32MB"]);
    let _silent = [(); 20].map(|()| {
        let mut raw = Raw::log_in(server.port());
        raw.send(b"Q\x0f\xff\xff\xffSELECT");
        raw
    });
    let mut raw = Raw::log_in(server.port());
    let of_size = |bytes| format!("SELECT 1 -- {}", "x".repeat(bytes));
    assert_eq!(raw.ask(&of_size(20 << 20)), "(53200)Z");
    assert_eq!(raw.ask(&of_size(10 << 20)), "TDCZ");
}

#[test]
fn random_damage_to_a_pipeline_never_panics() {
    let server = Server::start();
    let pipeline: [(u8, &[u8]); 6] = [
        (b'P', b"s\0SELECT $1::int[], $2\0\0\x02\0\0\0\0\0\0\x06\xa4"),
        (b'B', b"p\0s\0\0\x02\0\0\0\x01\0\x02\0\0\0\x03{1}\0\0\0\x08\0\0\0\0\0\0\0\0\0\x01\0\x01"),
        (b'D', b"Pp\0"),
        (b'E', b"p\0\0\0\0\x01"),
        (b'C', b"Pp\0"),
        (b'D', b"Ss\0"),
    ];
    let (mut raw, mut random) = (Raw::log_in(server.port()), StdRng::seed_from_u64(1));
    for round in 0..1000 {
        let mut bodies = pipeline.map(|(kind, body)| (kind, body.to_vec()));
        if round > 0 {
            let (_, body) = &mut bodies[random.random_range(0..pipeline.len())];
            let at = random.random_range(0..body.len());
            match random.random_range(0..3) {
                0 => body.truncate(at),
                1 => body.insert(at, random.random()),
                _ => body[at] = random.random(),
            }
        }
        let messages = bodies.map(|(kind, body)| message(kind, &body)).concat();
        raw.send(&[messages, message(b'S', b"")].concat());
        let replies = raw.replies();
        assert!(replies.ends_with('Z') && !replies.contains("XX000"), "{round}: {replies}");
        assert!(round > 0 || replies == "12TDs3tTZ", "{replies}");
        assert_eq!(raw.ask("DEALLOCATE ALL"), "CZ");
    }
}
