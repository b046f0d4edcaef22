//! The encodings that PostgreSQL knows, by its names and numbers.

use encoding_rs as rs;

use super::multi_byte::Shape;

#[derive(Clone, Copy)]
pub enum Codec {
    /// The bytes are UTF-8 already.
    Unconverted,
    /// A part of ISO 8859, which has control codes from 0x80 to 0x9F. The web's encodings, which
    /// `encoding_rs` implements, replace LATIN1 and LATIN5 by code pages that have letters there.
    Iso(&'static rs::Encoding),
    /// A code page, whose gaps the web's encodings fill with control codes.
    Page(&'static rs::Encoding),
    MultiByte(&'static rs::Encoding, Shape),
    Unsupported,
}

/// Each encoding's name, its aliases and its codec. Its place is its number in PostgreSQL.
pub static ENCODINGS: [(&str, &str, Codec); 42] = {
    use Codec::{Iso, MultiByte, Page, Unconverted, Unsupported};
    [
        ("SQL_ASCII", "", Unconverted),
        ("EUC_JP", "", MultiByte(&rs::EUC_JP_INIT, Shape::EucJp)),
        ("EUC_CN", "", MultiByte(&rs::GBK_INIT, Shape::Euc)),
        ("EUC_KR", "", MultiByte(&rs::EUC_KR_INIT, Shape::Euc)),
        ("EUC_TW", "", Unsupported),
        ("EUC_JIS_2004", "", Unsupported),
        ("UTF8", "unicode", Unconverted),
        ("MULE_INTERNAL", "", Unsupported),
        ("LATIN1", "iso88591", Iso(&rs::WINDOWS_1252_INIT)),
        ("LATIN2", "iso88592", Iso(&rs::ISO_8859_2_INIT)),
        ("LATIN3", "iso88593", Iso(&rs::ISO_8859_3_INIT)),
        ("LATIN4", "iso88594", Iso(&rs::ISO_8859_4_INIT)),
        ("LATIN5", "iso88599", Iso(&rs::WINDOWS_1254_INIT)),
        ("LATIN6", "iso885910", Iso(&rs::ISO_8859_10_INIT)),
        ("LATIN7", "iso885913", Iso(&rs::ISO_8859_13_INIT)),
        ("LATIN8", "iso885914", Iso(&rs::ISO_8859_14_INIT)),
        ("LATIN9", "iso885915", Iso(&rs::ISO_8859_15_INIT)),
        ("LATIN10", "iso885916", Iso(&rs::ISO_8859_16_INIT)),
        ("WIN1256", "windows1256", Page(&rs::WINDOWS_1256_INIT)),
        ("WIN1258", "windows1258 abc tcvn tcvn5712 vscii", Page(&rs::WINDOWS_1258_INIT)),
        ("WIN866", "windows866 alt", Page(&rs::IBM866_INIT)),
        ("WIN874", "windows874", Page(&rs::WINDOWS_874_INIT)),
        ("KOI8R", "koi8", Page(&rs::KOI8_R_INIT)),
        ("WIN1251", "windows1251 win", Page(&rs::WINDOWS_1251_INIT)),
        ("WIN1252", "windows1252", Page(&rs::WINDOWS_1252_INIT)),
        ("ISO_8859_5", "", Iso(&rs::ISO_8859_5_INIT)),
        ("ISO_8859_6", "", Iso(&rs::ISO_8859_6_INIT)),
        ("ISO_8859_7", "", Iso(&rs::ISO_8859_7_INIT)),
        ("ISO_8859_8", "", Iso(&rs::ISO_8859_8_INIT)),
        ("WIN1250", "windows1250", Page(&rs::WINDOWS_1250_INIT)),
        ("WIN1253", "windows1253", Page(&rs::WINDOWS_1253_INIT)),
        ("WIN1254", "windows1254", Page(&rs::WINDOWS_1254_INIT)),
        ("WIN1255", "windows1255", Page(&rs::WINDOWS_1255_INIT)),
        ("WIN1257", "windows1257", Page(&rs::WINDOWS_1257_INIT)),
        ("KOI8U", "", Page(&rs::KOI8_U_INIT)),
        (
            "SJIS",
            "shiftjis mskanji win932 windows932",
            MultiByte(&rs::SHIFT_JIS_INIT, Shape::ShiftJis),
        ),
        ("BIG5", "win950 windows950", MultiByte(&rs::BIG5_INIT, Shape::Pairs)),
        ("GBK", "win936 windows936", MultiByte(&rs::GBK_INIT, Shape::Pairs)),
        ("UHC", "win949 windows949", MultiByte(&rs::EUC_KR_INIT, Shape::Pairs)),
        ("GB18030", "", MultiByte(&rs::GB18030_INIT, Shape::Gb18030)),
        ("JOHAB", "", Unsupported),
        ("SHIFT_JIS_2004", "", Unsupported),
    ]
};

/// The bytes to which PostgreSQL gives another character than the web does, or none.
pub const DEVIATIONS: [(&str, u8, Option<char>); 3] =
    [("KOI8U", 0xAE, Some('╝')), ("KOI8U", 0xBE, Some('╬')), ("WIN1255", 0xCA, None)];
