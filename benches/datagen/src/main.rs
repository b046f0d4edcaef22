//! Writes the benchmarks' tables as `FOLDER/TABLE.csv`, without headers.

use std::error::Error;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;
use tpchgen::csv::*;
use tpchgen::generators::*;

/// Slow enough that a few thousand events span several windows, and that no two share a millisecond.
const EVENTS_PER_SECOND: usize = 200;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [kind, scale, folder] if kind == "tpch" => Ok(tpch(scale.parse()?, folder.as_ref())?),
        [kind, events, folder] if kind == "nexmark" => {
            Ok(nexmark(events.parse()?, folder.as_ref())?)
        }
        _ => Err("usage: datagen tpch SCALE FOLDER | datagen nexmark EVENTS FOLDER".into()),
    }
}

fn write(folder: &Path, table: &str, mut rows: impl Iterator<Item: Display>) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(folder.join(table).with_extension("csv"))?);
    rows.try_for_each(|row| writeln!(file, "{row}"))?;
    file.flush()
}

fn tpch(scale: f64, folder: &Path) -> io::Result<()> {
    write(folder, "region", RegionGenerator::new(scale, 1, 1).iter().map(RegionCsv::new))?;
    write(folder, "nation", NationGenerator::new(scale, 1, 1).iter().map(NationCsv::new))?;
    write(folder, "part", PartGenerator::new(scale, 1, 1).iter().map(PartCsv::new))?;
    write(folder, "supplier", SupplierGenerator::new(scale, 1, 1).iter().map(SupplierCsv::new))?;
    write(folder, "partsupp", PartSuppGenerator::new(scale, 1, 1).iter().map(PartSuppCsv::new))?;
    write(folder, "customer", CustomerGenerator::new(scale, 1, 1).iter().map(CustomerCsv::new))?;
    write(folder, "orders", OrderGenerator::new(scale, 1, 1).iter().map(OrderCsv::new))?;
    write(folder, "lineitem", LineItemGenerator::new(scale, 1, 1).iter().map(LineItemCsv::new))
}

/// The generator's strings hold no commas or quotes.
macro_rules! csv {
    ($($value:expr),*) => { [$($value.to_string()),*].join(",") };
}

fn nexmark(events: usize, folder: &Path) -> io::Result<()> {
    let config = NexmarkConfig {
        base_time: 0,
        first_rate: EVENTS_PER_SECOND,
        next_rate: EVENTS_PER_SECOND,
        ..NexmarkConfig::default()
    };
    let (mut people, mut auctions, mut bids) = (Vec::new(), Vec::new(), Vec::new());
    for event in EventGenerator::new(config).take(events) {
        let at = timestamp(event.timestamp());
        match event {
            Event::Person(p) => people.push(csv!(
                p.id,
                p.name,
                p.email_address,
                p.credit_card,
                p.city,
                p.state,
                at,
                p.extra
            )),
            Event::Auction(a) => auctions.push(csv!(
                a.id,
                a.item_name,
                a.description,
                a.initial_bid,
                a.reserve,
                at,
                timestamp(a.expires),
                a.seller,
                a.category,
                a.extra
            )),
            Event::Bid(b) => {
                bids.push(csv!(b.auction, b.bidder, b.price, b.channel, b.url, at, b.extra))
            }
        }
    }
    write(folder, "person", people.iter())?;
    write(folder, "auction", auctions.iter())?;
    write(folder, "bid", bids.iter())
}

/// The events begin at midnight on the first of a month, and end within it.
fn timestamp(elapsed_ms: u64) -> String {
    let seconds = elapsed_ms / 1000;
    let (day, hour, minute) = (1 + seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    format!("2024-01-{day:02} {hour:02}:{minute:02}:{:02}.{:03}", seconds % 60, elapsed_ms % 1000)
}
