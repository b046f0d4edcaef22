-- Conversion between encodings. e2e_test/protocol/encodings.txt tests client_encoding.
SELECT n, pg_encoding_to_char(n), pg_char_to_encoding(pg_encoding_to_char(n)) FROM generate_series(-1, 42) n;
SELECT name, pg_char_to_encoding(name) FROM unnest(ARRAY['utf-8', 'Unicode', 'ISO-8859-15', 'windows-1251', 'Shift_JIS', 'koi8', 'alt', 'win936', 'cp1252']) name;
SELECT encoding, convert_to(sample, encoding), convert_from(convert_to(sample, encoding), encoding), length(convert_to(sample, encoding), encoding)
FROM (VALUES ('LATIN1', 'Zürich'), ('LATIN2', 'Łódź'), ('LATIN5', 'İğne'), ('LATIN9', '€œ'), ('WIN1252', '€“ž”'), ('WIN1250', 'Plzeň'),
  ('WIN1251', 'Київ'), ('KOI8R', 'Ёж'), ('KOI8U', 'ґ╝╬'), ('WIN866', 'Ёж'), ('ISO_8859_7', 'Αθήνα'), ('WIN1255', 'שלום'), ('WIN874', 'ไทย'),
  ('SJIS', 'ｿ表示ソ'), ('EUC_JP', 'ｿ表示'), ('GBK', '乗中文'), ('EUC_CN', '中文'), ('GB18030', '中ß🙂'), ('BIG5', '許功蓋'),
  ('EUC_KR', '한글'), ('UHC', '똠한'), ('SQL_ASCII', 'é'), ('UTF8', 'é')) samples (encoding, sample);
SELECT ascii(convert_from('\x80', 'LATIN1')), ascii(convert_from('\x80', 'LATIN5')), ascii(convert_from('\x80', 'WIN1252'));
SELECT convert('\xc0', 'WIN1251', 'KOI8R');
-- fails
SELECT convert_to('€', 'LATIN1');
-- fails
SELECT convert_to('똠', 'EUC_KR');
-- fails
SELECT convert_to('🙂', 'GBK');
-- fails
SELECT convert_from('\x81', 'WIN1252');
-- fails
SELECT convert_from('\x8120', 'SJIS');
-- fails
SELECT convert_from('\x95', 'SJIS');
-- fails
SELECT convert_from('\x8540', 'SJIS');
-- fails
SELECT convert_from('\x8141', 'EUC_KR');
-- fails
SELECT convert_from('\xe900', 'LATIN1');
-- fails
SELECT convert_from('\xe96162', 'UTF8');
-- fails
SELECT convert_from('a', 'Klingon');
-- fails
SELECT convert_to('a', 'Klingon');
-- fails
SET client_encoding = 'Klingon';
SET NAMES 'windows-1252';
SELECT pg_client_encoding();
RESET client_encoding;
