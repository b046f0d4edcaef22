//! The abbreviations of time zones that input may use, each for one fixed offset.

/// Minutes east of UTC, and the abbreviations that stand for that.
const ABBREVIATIONS: &[(i32, &str)] = &[
    (-660, "nut"),
    (-600, "ckt hst taht"),
    (-570, "mart"),
    (-540, "akst gamt"),
    (-480, "akdt pst"),
    (-420, "mst pdt"),
    (-360, "cst galt mdt"),
    (-300, "act cdt cot easst east est pet"),
    (-240, "amt ast bot edt gyt vet"),
    (-210, "nft nst"),
    (-180, "adt arst art bra brt clst clt fkst fkt gft pmst pyst pyt uyt"),
    (-180, "wgt"),
    (-150, "ndt"),
    (-120, "brst fnt pmdt uyst wgst"),
    (-60, "azot egt fnst"),
    (0, "azost egst gmt uct ut utc wet z zulu"),
    (60, "bst cet met mez wat wetdst"),
    (120, "bdst cest cetdst eet ist mest mesz metdst sast"),
    (180, "eat eest eetdst fet idt msk volt"),
    (210, "irt"),
    (240, "amst azst azt gest get msd mut ret sct"),
    (270, "aft"),
    (300, "mawt must mvt pkt tft tjt tmt uzt yekt"),
    (330, "lkt"),
    (345, "npt"),
    (360, "almt bdt btt iot kgst kgt omsst omst pkst uzst xjt yekst"),
    (390, "mmt"),
    (420, "almst cxt davt ict krast krat novst novt wast"),
    (480, "awst bnt bort cct hkt irkst irkt myt pht sgt ulat wadt"),
    (525, "acwst"),
    (540, "awsst jayt jst kst pwt ulast wdt yakst yakt"),
    (570, "acst cast"),
    (600, "aest chut ddut kdt ligt mpt pgt trut vlast vlat yapt"),
    (630, "acdt acsst cadt lhst sadt"),
    (660, "aedt aesst kost lhdt magst magt pont vut"),
    (720, "anast anat fjt gilt mht nzst nzt petst pett tvt wakt wft"),
    (765, "chast"),
    (780, "fjst nzdt tkt tot"),
    (825, "chadt"),
    (840, "lint"),
];

/// Seconds east of UTC.
pub(super) fn offset(abbreviation: &str) -> Option<i32> {
    let lists = |names: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(abbreviation));
    ABBREVIATIONS.iter().find(|(_, names)| lists(names)).map(|(minutes, _)| minutes * 60)
}
