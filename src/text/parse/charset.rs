//! The names of text encodings.

use std::str::FromStr;

use encoding_rs::Encoding;

use crate::error::{Error, Result, error, excerpt};

/// Declares the enum from one list of its variants and their counterparts in `encoding_rs`.
macro_rules! encodings {
    ($($(#[$about:meta])* $variant:ident = $codec:ident,)*) => {
        /// How the characters of a text are stored.
        ///
        /// These are the encodings of the [WHATWG Encoding Standard](https://encoding.spec.whatwg.org/#names-and-labels),
        /// and each parses from any of its labels there. Only `ascii` differs: it means UTF-8.
        ///
        /// ```
        /// use picodelta::TextEncoding;
        ///
        /// assert_eq!("sjis".parse::<TextEncoding>()?, TextEncoding::ShiftJis);
        /// # Ok::<(), picodelta::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum TextEncoding {
            $($(#[$about])* $variant,)*
        }

        impl TextEncoding {
            const ALL: &[TextEncoding] = &[$(TextEncoding::$variant),*];

            pub(crate) fn codec(self) -> &'static Encoding {
                match self {
                    $(TextEncoding::$variant => encoding_rs::$codec,)*
                }
            }
        }
    };
}

encodings! {
    /// UTF-8.
    Utf8 = UTF_8,
    /// UTF-16, low byte first, unless a byte-order mark says otherwise.
    Utf16Le = UTF_16LE,
    /// UTF-16, high byte first, unless a byte-order mark says otherwise.
    Utf16Be = UTF_16BE,
    /// Windows-1252, which includes the printable characters of Latin-1.
    Windows1252 = WINDOWS_1252,
    /// Big5 with the Hong Kong supplement, for traditional Chinese.
    Big5 = BIG5,
    /// EUC-JP, for Japanese.
    EucJp = EUC_JP,
    /// EUC-KR as extended by code page 949, for Korean.
    EucKr = EUC_KR,
    /// GB18030, for Chinese.
    Gb18030 = GB18030,
    /// GBK, which includes GB2312, for simplified Chinese. It is read as GB18030, which extends it.
    Gbk = GBK,
    /// Code page 866, for Cyrillic in DOS.
    Ibm866 = IBM866,
    /// ISO-2022-JP, for Japanese.
    Iso2022Jp = ISO_2022_JP,
    /// Latin-2, for Central European languages.
    Iso8859_2 = ISO_8859_2,
    /// Latin-3, for South European languages.
    Iso8859_3 = ISO_8859_3,
    /// Latin-4, for North European languages.
    Iso8859_4 = ISO_8859_4,
    /// ISO-8859-5, for Cyrillic.
    Iso8859_5 = ISO_8859_5,
    /// ISO-8859-6, for Arabic.
    Iso8859_6 = ISO_8859_6,
    /// ISO-8859-7, for Greek.
    Iso8859_7 = ISO_8859_7,
    /// ISO-8859-8, for Hebrew in visual order.
    Iso8859_8 = ISO_8859_8,
    /// ISO-8859-8-I, for Hebrew in logical order.
    Iso8859_8I = ISO_8859_8_I,
    /// Latin-6, for Nordic languages.
    Iso8859_10 = ISO_8859_10,
    /// Latin-7, for Baltic languages.
    Iso8859_13 = ISO_8859_13,
    /// Latin-8, for Celtic languages.
    Iso8859_14 = ISO_8859_14,
    /// Latin-9, for West European languages, with the euro sign.
    Iso8859_15 = ISO_8859_15,
    /// Latin-10, for South-East European languages.
    Iso8859_16 = ISO_8859_16,
    /// KOI8-R, for Russian.
    Koi8R = KOI8_R,
    /// KOI8-U, for Ukrainian.
    Koi8U = KOI8_U,
    /// Mac OS Cyrillic.
    MacCyrillic = X_MAC_CYRILLIC,
    /// Mac OS Roman.
    Macintosh = MACINTOSH,
    /// Shift_JIS as extended by code page 932, for Japanese.
    ShiftJis = SHIFT_JIS,
    /// `x-user-defined`, which maps the bytes above 127 to private-use characters.
    UserDefined = X_USER_DEFINED,
    /// Windows-874, for Thai.
    Windows874 = WINDOWS_874,
    /// Windows-1250, for Central European languages.
    Windows1250 = WINDOWS_1250,
    /// Windows-1251, for Cyrillic.
    Windows1251 = WINDOWS_1251,
    /// Windows-1253, for Greek.
    Windows1253 = WINDOWS_1253,
    /// Windows-1254, for Turkish.
    Windows1254 = WINDOWS_1254,
    /// Windows-1255, for Hebrew.
    Windows1255 = WINDOWS_1255,
    /// Windows-1256, for Arabic.
    Windows1256 = WINDOWS_1256,
    /// Windows-1257, for Baltic languages.
    Windows1257 = WINDOWS_1257,
    /// Windows-1258, for Vietnamese.
    Windows1258 = WINDOWS_1258,
}

impl FromStr for TextEncoding {
    type Err = Error;

    fn from_str(label: &str) -> Result<Self> {
        let bare = without_dashes(label);
        let codec = match bare.as_str() {
            // The standard reads `ascii` as Windows-1252, which would take any byte without complaint.
            "ascii" => return Ok(TextEncoding::Utf8),
            "utf16" => return Ok(TextEncoding::Utf16Le),
            _ => Encoding::for_label(label.as_bytes()).or_else(|| Encoding::for_label(bare.as_bytes())),
        };
        let is_meant =
            |known: &TextEncoding| Some(known.codec()) == codec || without_dashes(known.codec().name()) == bare;
        TextEncoding::ALL.iter().copied().find(is_meant).ok_or_else(|| {
            let choices = "a label such as utf-8, utf-16le, windows-1252, gbk or shift_jis";
            error!(InvalidInput, "{:?} is not a supported encoding; use {choices}", excerpt(label))
        })
    }
}

fn without_dashes(label: &str) -> String {
    label.to_ascii_lowercase().replace(['-', '_'], "")
}
