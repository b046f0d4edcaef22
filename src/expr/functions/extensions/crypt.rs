//! pgcrypto's password hashes: bcrypt, and the MD5 scheme of Unix's `crypt`.
//!
//! A *setting* is what `gen_salt` returns: the scheme, its cost and a salt. A hash begins with its
//! setting, so `crypt(password, hash) = hash` tests a password.

use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;
use base64::{Engine, alphabet};
use md5::{Digest, Md5};

use crate::error::Error;
use crate::expr::prelude::*;
use crate::limits::{MAX_BCRYPT_COST, MAX_MD5_PASSWORD_BYTES};

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("crypt", &[TEXT, TEXT], TEXT, crypt).partial(),
    scalar("gen_salt", &[TEXT], TEXT, gen_salt).volatile(),
    scalar("gen_salt", &[TEXT, INT4], TEXT, gen_salt).volatile(),
];

const BCRYPT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::BCRYPT, NO_PAD.with_decode_allow_trailing_bits(true));
const BCRYPT_COSTS: std::ops::RangeInclusive<u32> = 4..=31;
const DEFAULT_BCRYPT_COST: i32 = 6;
/// bcrypt ignores the rest of a longer password.
const BCRYPT_KEY_BYTES: usize = 72;
const MD5_ROUNDS: i32 = 1_000;

fn gen_salt(call: &Call) -> Result<Datum> {
    let scheme = call.text(0)?.to_ascii_lowercase();
    let rounds = call.optional(1, Call::int4)?.filter(|rounds| *rounds != 0);
    match (&*scheme, rounds) {
        ("bf", None | Some(4..=31)) => {
            let salt = BCRYPT_BASE64.encode(rand::random::<[u8; 16]>());
            ok(format!("$2a${:02}${salt}", rounds.unwrap_or(DEFAULT_BCRYPT_COST)))
        }
        ("md5", None | Some(MD5_ROUNDS)) => {
            ok(format!("$1${}", crypt_digits(rand::random(), 8).collect::<String>()))
        }
        ("bf" | "md5", _) => bail!(InvalidParameterValue, "gen_salt: Incorrect number of rounds"),
        ("des" | "xdes", _) => Err(Error::unsupported("a password hash by DES")),
        _ => bail!(InvalidParameterValue, "gen_salt: Unknown salt algorithm"),
    }
}

fn crypt(call: &Call) -> Result<Datum> {
    let (password, setting) = (call.text(0)?.as_bytes(), call.text(1)?);
    // A hash takes far longer than the rows between two of the executor's own checks.
    call.env.check_interrupt()?;
    if let Some(rest) = setting.strip_prefix("$2a$") {
        ok(bcrypt(password, rest)?)
    } else if let Some(rest) = setting.strip_prefix("$1$") {
        if password.len() > MAX_MD5_PASSWORD_BYTES {
            bail!(ProgramLimitExceeded, "password is longer than {MAX_MD5_PASSWORD_BYTES} bytes");
        }
        let salt = rest.split('$').next().unwrap_or_default();
        ok(md5_crypt(password, &salt[..salt.floor_char_boundary(8)]))
    } else if setting.len() < 2 {
        Err(invalid_salt())
    } else {
        Err(Error::unsupported("a password hash other than bcrypt ($2a$) or MD5 ($1$)"))
    }
}

fn invalid_salt() -> Error {
    sql_error!(InvalidParameterValue, "invalid salt")
}

/// `setting` has the two digits of the cost, a dollar sign and the 22 characters of the salt.
fn bcrypt(password: &[u8], setting: &str) -> Result<String> {
    let parse = || {
        let (cost, rest) = setting.split_once('$')?;
        let is_two_digits = cost.len() == 2 && cost.bytes().all(|byte| byte.is_ascii_digit());
        let cost = cost.parse().ok().filter(|cost| is_two_digits && BCRYPT_COSTS.contains(cost))?;
        Some((cost, <[u8; 16]>::try_from(BCRYPT_BASE64.decode(rest.get(..22)?).ok()?).ok()?))
    };
    let (cost, salt): (u32, _) = parse().ok_or_else(invalid_salt)?;
    if cost > MAX_BCRYPT_COST {
        bail!(ProgramLimitExceeded, "bcrypt cost {cost} exceeds the maximum of {MAX_BCRYPT_COST}");
    }
    let key: Vec<u8> = password.iter().copied().chain([0]).take(BCRYPT_KEY_BYTES).collect();
    let hash = bcrypt::bcrypt(cost, salt, &key);
    let (salt, hash) = (BCRYPT_BASE64.encode(salt), BCRYPT_BASE64.encode(&hash[..23]));
    Ok(format!("$2a${cost:02}${salt}{hash}"))
}

fn md5_crypt(password: &[u8], salt: &str) -> String {
    let salt_bytes = salt.as_bytes();
    let filler = md5_of([password, salt_bytes, password]);
    let padding = password.chunks(filler.len()).map(|chunk| &filler[..chunk.len()]);
    let length_bits = (0..usize::BITS - password.len().leading_zeros())
        .map(|bit| if (password.len() >> bit) & 1 == 1 { &[0u8][..] } else { &password[..1] });
    let start = [password, &b"$1$"[..], salt_bytes];
    let mut hash = md5_of(start.into_iter().chain(padding).chain(length_bits));
    for round in 0..MD5_ROUNDS {
        let (first, last) =
            if round % 2 == 1 { (password, &hash[..]) } else { (&hash[..], password) };
        let salt_part = if round % 3 == 0 { &[][..] } else { salt_bytes };
        let password_part = if round % 7 == 0 { &[][..] } else { password };
        hash = md5_of([first, salt_part, password_part, last]);
    }
    // The scheme prints the hash's bytes in this order.
    const GROUPS: [&[usize]; 6] =
        [&[0, 6, 12], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]];
    let digits = GROUPS.into_iter().flat_map(|group| {
        let bits = group.iter().fold(0, |bits, place| (bits << 8) | u64::from(hash[*place]));
        crypt_digits(bits, group.len() + 1)
    });
    format!("$1${salt}${}", digits.collect::<String>())
}

fn md5_of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 16] {
    parts.into_iter().fold(Md5::new(), Md5::chain_update).finalize().into()
}

/// Spells the low bits of a number in `crypt`'s base 64, least significant digit first.
fn crypt_digits(bits: u64, count: usize) -> impl Iterator<Item = char> {
    const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    (0..count).map(move |place| char::from(DIGITS[(bits >> (6 * place)) as usize % 64]))
}
