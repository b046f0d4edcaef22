//! Transaction ids and `xmin` across sessions and restarts.

use std::collections::BTreeSet;

use crate::harness::{Server, Session};

fn draw(session: &mut Session) -> u64 {
    session.value("SELECT txid_current()").parse().unwrap()
}

#[test]
fn no_id_is_drawn_twice_and_ids_rise_across_a_crash() {
    let mut server = Server::start();
    let threads = [(); 3].map(|()| {
        let mut session = server.connect();
        std::thread::spawn(move || (0..50).map(|_| draw(&mut session)).collect::<Vec<_>>())
    });
    let ids: BTreeSet<_> = threads.into_iter().flat_map(|it| it.join().unwrap()).collect();
    assert_eq!(ids.len(), 150);
    server.restart(&[]);
    assert!(draw(&mut server.connect()) > *ids.last().unwrap());
}

#[test]
fn a_change_before_a_crash_is_still_newer_than_an_earlier_id() {
    let mut server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE t (a int)");
    let seen = draw(&mut session);
    let changed =
        format!("SELECT age(xmin) <= age('{seen}'::xid) FROM pg_class WHERE relname = 't'");
    assert_eq!(session.value(&changed), "f");
    session.run("ALTER TABLE t ADD b int");
    server.restart(&[]);
    assert_eq!(server.connect().value(&changed), "t");
}
