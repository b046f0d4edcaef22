//! IPv4 and IPv6 addresses with a prefix length: the types `inet` and `cidr`.

use std::cmp::Ordering;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::DataType;
use super::binary::{exactly, take};
use super::text::invalid_syntax;
use crate::error::{Error, Result, bail, sql_error};

/// The address families, as the binary format numbers them.
const FAMILY_V4: u8 = 2;
const FAMILY_V6: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inet {
    pub address: IpAddr,
    /// How many leading bits name the network. It is at most [`Self::width`].
    pub prefix: u8,
    /// A `cidr` has no host bits, and always prints its prefix length.
    pub is_cidr: bool,
}

impl Inet {
    /// The number of bits in an address of this family.
    pub fn width(self) -> u8 {
        if self.address.is_ipv4() { 32 } else { 128 }
    }

    pub fn bits(self) -> u128 {
        match self.address {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        }
    }

    /// An `inet` of the same family and prefix length. Bits beyond the family's width are dropped.
    pub fn with_bits(self, bits: u128) -> Self {
        let address = match self.address {
            IpAddr::V4(_) => Ipv4Addr::from_bits(bits as u32).into(),
            IpAddr::V6(_) => Ipv6Addr::from_bits(bits).into(),
        };
        Self { address, is_cidr: false, ..self }
    }

    /// The bits that follow the prefix.
    pub fn host_mask(self) -> u128 {
        u128::MAX.checked_shr(128 - u32::from(self.width() - self.prefix)).unwrap_or(0)
    }

    /// The `cidr` of the network that the address is in.
    pub fn network(self) -> Self {
        Self { is_cidr: true, ..self.with_bits(self.bits() & !self.host_mask()) }
    }

    /// Orders by family, then by network, with a network before its subnets, and then by host.
    pub(super) fn compare(self, other: Self) -> Ordering {
        let rank = |it: Self| (it.network().address, it.prefix, it.address);
        rank(self).cmp(&rank(other))
    }

    /// Appends bytes that sort as [`Self::compare`] does.
    pub(super) fn write_key(self, out: &mut Vec<u8>) {
        out.push(self.family());
        self.network().write_octets(out);
        out.push(self.prefix);
        self.write_octets(out);
    }

    pub(super) fn parse(text: &str, ty: DataType) -> Result<Self> {
        let is_cidr = ty == DataType::Cidr;
        let (address, prefix) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
        let read = match (text.contains(':'), is_cidr) {
            (true, _) => parse_v6(address, prefix),
            (false, true) => parse_v4_network(address, prefix),
            (false, false) => parse_v4_host(address, prefix),
        };
        let inet = read.map(|(address, prefix)| Self { address, prefix, is_cidr });
        let inet = inet.filter(|it| it.prefix <= it.width());
        let inet = inet.ok_or_else(|| invalid_syntax(ty, text))?;
        inet.without_host_bits(|| {
            sql_error!(InvalidTextRepresentation, "invalid cidr value: \"{text}\"")
        })
    }

    pub(super) fn from_binary(mut input: &[u8], ty: DataType) -> Result<Self> {
        let invalid = |part: &str| {
            sql_error!(InvalidBinaryRepresentation, "invalid {part} in external \"{ty}\" value")
        };
        let [family, prefix, _is_cidr, length] = take(&mut input)?;
        let address = match (family, length) {
            (FAMILY_V4, 4) => IpAddr::from(exactly::<4>(input)?),
            (FAMILY_V6, 16) => IpAddr::from(exactly::<16>(input)?),
            (FAMILY_V4 | FAMILY_V6, _) => return Err(invalid("length")),
            _ => return Err(invalid("address family")),
        };
        let inet = Self { address, prefix, is_cidr: ty == DataType::Cidr };
        if prefix > inet.width() {
            return Err(invalid("bits"));
        }
        inet.without_host_bits(|| {
            sql_error!(InvalidBinaryRepresentation, "invalid external \"cidr\" value")
        })
    }

    /// The stored row format holds these bytes too.
    pub(super) fn write_binary(self, out: &mut Vec<u8>) {
        out.extend([self.family(), self.prefix, self.is_cidr.into(), self.width() / 8]);
        self.write_octets(out);
    }

    /// Reads what [`Self::write_binary`] has written, for which no type is needed.
    pub(super) fn from_stored(bytes: &[u8]) -> Option<Self> {
        let ty = if *bytes.get(2)? == 0 { DataType::Inet } else { DataType::Cidr };
        Self::from_binary(bytes, ty).ok()
    }

    /// `-1` stands for the whole address.
    pub fn with_prefix(self, prefix: i32) -> Result<Self> {
        let prefix = match u8::try_from(prefix) {
            Ok(prefix) if prefix <= self.width() => prefix,
            _ if prefix == -1 => self.width(),
            _ => bail!(InvalidParameterValue, "invalid mask length: {prefix}"),
        };
        let changed = Self { prefix, ..self };
        Ok(if self.is_cidr { changed.network() } else { changed })
    }

    /// The address without its prefix length.
    pub fn host(self) -> String {
        match self.address {
            // The standard library writes the dotted form only after `::ffff:`.
            IpAddr::V6(_) if (1 << 16..1 << 32).contains(&self.bits()) => {
                format!("::{}", Ipv4Addr::from_bits(self.bits() as u32))
            }
            address => address.to_string(),
        }
    }

    fn without_host_bits(self, error: impl FnOnce() -> Error) -> Result<Self> {
        if self.is_cidr && self.bits() & self.host_mask() != 0 {
            return Err(error().with_detail("Value has bits set to right of mask."));
        }
        Ok(self)
    }

    pub(super) fn family(self) -> u8 {
        if self.address.is_ipv4() { FAMILY_V4 } else { FAMILY_V6 }
    }

    pub(super) fn write_octets(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.bits().to_be_bytes()[usize::from(16 - self.width() / 8)..]);
    }
}

impl fmt::Display for Inet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.host())?;
        if self.is_cidr || self.prefix < self.width() {
            write!(formatter, "/{}", self.prefix)?;
        }
        Ok(())
    }
}

/// Unlike `parse`, this takes no sign.
fn decimal(text: &str) -> Option<u8> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// Reads up to four octets, and fills up with zeros. Also returns how many were given.
fn padded_octets(given: impl Iterator<Item = Option<u8>>) -> Option<([u8; 4], u8)> {
    let (mut octets, mut count) = ([0; 4], 0);
    for octet in given {
        *octets.get_mut(usize::from(count))? = octet?;
        count += 1;
    }
    (count > 0).then_some((octets, count))
}

/// Octets may be left out only after those that the prefix covers whole, as in `10.1/16`.
fn parse_v4_host(address: &str, prefix: Option<&str>) -> Option<(IpAddr, u8)> {
    let (octets, count) = padded_octets(address.split_terminator('.').map(decimal))?;
    let prefix = prefix.map_or(Some(32), decimal)?;
    (prefix / 8 <= count).then(|| (octets.into(), prefix))
}

/// A network without a prefix length has that of its class, or enough for the octets given.
fn parse_v4_network(address: &str, prefix: Option<&str>) -> Option<(IpAddr, u8)> {
    let (octets, count) = match address.strip_prefix("0x").or(address.strip_prefix("0X")) {
        Some(digits) => padded_octets(digits.as_bytes().chunks(2).map(|pair| {
            let digit = |at| pair.get(at).map_or(Some(0), |it: &u8| char::from(*it).to_digit(16));
            Some((digit(0_usize)? * 16 + digit(1)?) as u8)
        })),
        None => padded_octets(address.split('.').map(decimal)),
    }?;
    let by_class = match octets[0] {
        224 if count == 1 => 4,
        ..128 | 224..240 => 8 * count,
        128..192 => 8 * count.max(2),
        192..224 => 8 * count.max(3),
        240.. => 32,
    };
    Some((octets.into(), prefix.map_or(Some(by_class), decimal)?))
}

fn parse_v6(address: &str, prefix: Option<&str>) -> Option<(IpAddr, u8)> {
    let prefix = match prefix {
        Some(digits) if digits.len() > 1 && digits.starts_with('0') => return None,
        Some(digits) => decimal(digits)?,
        None => 128,
    };
    // A dotted tail may lack its last octets.
    let padding = match address.matches('.').count() {
        1 => ".0.0",
        2 => ".0",
        _ => "",
    };
    Some((IpAddr::V6([address, padding].concat().parse().ok()?), prefix))
}
