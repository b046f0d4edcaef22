//! The messages of a replication stream and the rows of a copy, as an upstream might send them.

use bytes::Bytes;

use crate::remote::pgoutput::{self, Change, Message, Tuple};
use crate::remote::{Event, row_values};

pub fn run(data: &[u8]) {
    row_values(data).into_iter().flatten().for_each(drop);
    let Ok(Event::Data(message)) = Event::decode(Bytes::copy_from_slice(data)) else { return };
    let Ok(Message::Change { change, .. }) = pgoutput::decode(&message) else { return };
    match change {
        Change::Insert { new: tuple } | Change::Delete { old: tuple } => read(tuple),
        Change::Update { old, new } => old.into_iter().chain([new]).for_each(read),
    }
}

fn read(tuple: Tuple) {
    assert_eq!(tuple.len(), tuple.count());
}

pub fn seeds() -> Vec<Vec<u8>> {
    let messages: [&[u8]; 8] = [
        b"B\0\0\0\0\x01\x52\x9A\x10\0\x02\xF0\0\0\0\0\0\0\0\x02\xE1",
        b"C\0\0\0\0\0\x01\x52\x9A\x10\0\0\0\0\x01\x52\x9A\x40\0\x02\xF0\0\0\0\0\0",
        b"R\0\0\x40\0public\0t\0d\0\x01\x01id\0\0\0\0\x17\xFF\xFF\xFF\xFF",
        b"I\0\0\x40\0N\0\x02t\0\0\0\x02\xC3\xA9n",
        b"U\0\0\x40\0O\0\x02t\0\0\0\x017nN\0\x02t\0\0\0\x018u",
        b"D\0\0\x40\0K\0\x01t\0\0\0\x017",
        b"T\0\0\0\x02\0\0\0\x40\0\0\0\x40\x01",
        b"Y\0\0\x40\x02public\0stage\0",
    ];
    let others: [&[u8]; 2] = [b"k\0\0\0\0\x01\x52\x9A\x40", b"\0\x02\0\0\0\x017\xFF\xFF\xFF\xFF"];
    let framed = messages.map(|message| [b"w", &[0; 24][..], message].concat());
    framed.into_iter().chain(others.map(Vec::from)).collect()
}
