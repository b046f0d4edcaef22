//! The abbreviations of time zones that input may use. Most stand for one fixed offset, and the
//! others for an offset that has changed over the years.

use std::sync::LazyLock;

use jiff::tz::TimeZoneDatabase;

/// Minutes east of UTC, and the abbreviations that stand for that.
const FIXED: &[(i32, &str)] = &[
    (-600, "hst taht"),
    (-570, "mart"),
    (-540, "akst gamt"),
    (-480, "akdt pst"),
    (-420, "mst pdt"),
    (-360, "cst galt mdt"),
    (-300, "act cdt cot est pet"),
    (-240, "amt ast bot edt"),
    (-210, "nft nst"),
    (-180, "adt bra brt clst gft pmst pyst uyt wgt"),
    (-150, "ndt"),
    (-120, "brst fnt pmdt uyst wgst"),
    (-60, "azot egt fnst"),
    (0, "azost egst gmt uct ut utc wet z zulu"),
    (60, "bst cet met mez wat wetdst"),
    (120, "bdst cest cetdst eet ist mest mesz metdst sast"),
    (180, "eat eest eetdst fet idt"),
    (210, "irt"),
    (240, "msd mut ret sct"),
    (270, "aft"),
    (300, "must mvt pkt tft tjt uzt"),
    (345, "npt"),
    (360, "almt bdt btt kgst pkst uzst xjt yekst"),
    (390, "mmt"),
    (420, "almst cxt ict wast"),
    (480, "awst bnt bort cct hkt myt pht wadt"),
    (525, "acwst"),
    (540, "awsst jayt jst kst pwt ulast wdt"),
    (570, "acst cast"),
    (600, "aest chut ddut kdt ligt mpt pgt trut yapt"),
    (630, "acdt acsst cadt lhst sadt"),
    (660, "aedt aesst pont vut"),
    (720, "fjt gilt mht nzst nzt tvt wakt wft"),
    (765, "chast"),
    (780, "fjst nzdt tot"),
    (825, "chadt"),
];

/// Those of [`FIXED`] that name a summer time.
const SUMMER_TIMES: &str = "\
    acdt acsst adt aedt aesst akdt almst awsst azost bdst brst bst cadt cdt cest cetdst chadt \
    clst edt eest eetdst egst fjst fnst idt kdt kgst mdt mest mesz metdst msd must ndt nzdt \
    pdt pkst pmdt pyst sadt ulast uyst uzst wadt wdt wetdst wgst yekst";

/// Zones, and the abbreviations whose offsets follow their history.
const DATED: &[(&str, &str)] = &[
    ("America/Argentina/Buenos_Aires", "arst art"),
    ("America/Asuncion", "pyt"),
    ("America/Caracas", "vet"),
    ("America/Guyana", "gyt"),
    ("America/Santiago", "clt"),
    ("Antarctica/Davis", "davt"),
    ("Antarctica/Mawson", "mawt"),
    ("Asia/Anadyr", "anast anat"),
    ("Asia/Ashgabat", "tmt"),
    ("Asia/Baku", "azst azt"),
    ("Asia/Bishkek", "kgt"),
    ("Asia/Colombo", "lkt"),
    ("Asia/Irkutsk", "irkst irkt"),
    ("Asia/Kamchatka", "petst pett"),
    ("Asia/Krasnoyarsk", "krast krat"),
    ("Asia/Magadan", "magst magt"),
    ("Asia/Novosibirsk", "novst novt"),
    ("Asia/Omsk", "omsst omst"),
    ("Asia/Singapore", "sgt"),
    ("Asia/Tbilisi", "gest get"),
    ("Asia/Ulaanbaatar", "ulat"),
    ("Asia/Vladivostok", "vlast vlat"),
    ("Asia/Yakutsk", "yakst yakt"),
    ("Asia/Yekaterinburg", "yekt"),
    ("Asia/Yerevan", "amst"),
    ("Atlantic/Stanley", "fkst fkt"),
    ("Australia/Lord_Howe", "lhdt"),
    ("Europe/Moscow", "msk"),
    ("Europe/Volgograd", "volt"),
    ("Indian/Chagos", "iot"),
    ("Pacific/Easter", "easst east"),
    ("Pacific/Fakaofo", "tkt"),
    ("Pacific/Kiritimati", "lint"),
    ("Pacific/Kosrae", "kost"),
    ("Pacific/Niue", "nut"),
    ("Pacific/Rarotonga", "ckt"),
];

/// A zone with summer time has transitions without end, and its history is shorter than this.
const MAX_TRANSITIONS: usize = 400;

/// An abbreviation whose offset depends on the date.
#[derive(Debug)]
pub(super) struct Dated {
    name: &'static str,
    pub zone: jiff::tz::TimeZone,
    /// Each instant from which the zone went by the abbreviation, and its offset then.
    uses: Vec<(jiff::Timestamp, i32)>,
}

impl Dated {
    pub fn named(abbreviation: &str) -> Option<&'static Self> {
        static ALL: LazyLock<Vec<Dated>> = LazyLock::new(|| {
            let pairs = DATED
                .iter()
                .flat_map(|&(zone, names)| names.split(' ').map(move |name| (name, zone)));
            pairs.filter_map(|(name, zone)| Dated::load(name, zone)).collect()
        });
        ALL.iter().find(|dated| dated.name.eq_ignore_ascii_case(abbreviation))
    }

    fn load(name: &'static str, zone: &str) -> Option<Self> {
        let zone = TimeZoneDatabase::bundled().get(zone).ok()?;
        let transitions = zone.following(jiff::Timestamp::MIN).take(MAX_TRANSITIONS);
        let uses = transitions.filter(|it| it.abbreviation().eq_ignore_ascii_case(name));
        let uses = uses.map(|it| (it.timestamp(), it.offset().seconds())).collect();
        Some(Self { name, zone, uses })
    }

    /// The offset that the abbreviation had when it was last used, or else when it was first used.
    /// If the database never uses it, it stands for whatever offset the zone has.
    pub fn offset_at(&self, instant: jiff::Timestamp) -> i32 {
        let earlier = self.uses.partition_point(|(since, _)| *since <= instant);
        match self.uses.get(earlier.saturating_sub(1)) {
            Some((_, offset)) => *offset,
            None => self.zone.to_offset(instant).seconds(),
        }
    }

    pub fn is_summer_at(&self, instant: jiff::Timestamp) -> bool {
        self.uses.is_empty() && self.zone.to_offset_info(instant).dst().is_dst()
    }
}

/// Returns the seconds east of UTC of an abbreviation that is not [`Dated`].
pub(super) fn offset(abbreviation: &str) -> Option<i32> {
    FIXED.iter().find(|(_, names)| lists(names, abbreviation)).map(|(minutes, _)| minutes * 60)
}

pub(super) fn is_summer_time(abbreviation: &str) -> bool {
    lists(SUMMER_TIMES, abbreviation)
}

pub(super) fn all() -> impl Iterator<Item = &'static str> {
    let lists = FIXED.iter().map(|(_, names)| *names).chain(DATED.iter().map(|(_, names)| *names));
    lists.flat_map(|names| names.split(' '))
}

fn lists(names: &str, abbreviation: &str) -> bool {
    names.split(' ').any(|name| name.eq_ignore_ascii_case(abbreviation))
}
