-- Functions of text and of bytea, and LIKE.

-- Length, case and trimming
SELECT length('né😀'), octet_length('né😀'), bit_length('né'), length('a  '::char(5)), octet_length('a'::char(5)), length('');
SELECT upper('straße é'), lower('ÀB'), initcap('o''neil mc-DONALD 3rd x_y'), reverse('né😀');
SELECT btrim('éaéxé', 'éa'), ltrim('  a ', ''), rtrim('abcba', 'ab'), btrim(E'\t a '), btrim('aaa', 'a');
SELECT lpad('héllo', 3), rpad('é', 4, 'xyé'), lpad('a', -1), lpad('a', 3, ''), rpad('', 2, '.'), repeat('ab', 0), repeat('', 1000000000);
-- fails
SELECT repeat('ab', 1000000000);
-- fails
SELECT lpad('a', 2000000000);

-- Parts
SELECT substr('héllo', 2, 2), substr('hello', -3, 5), substr('hello', -3, 2), substr('hello', 3, 2147483647), substr('hello', 6), substr('hello', (-2147483648)::integer);
SELECT left('héllo', 2), left('héllo', -9), right('héllo', 4), right('héllo', -1), right('abc', 0), left('abc', 2147483647);
SELECT overlay('héllo' PLACING 'XY' FROM 2), overlay('abc' PLACING 'X' FROM 9), overlay('abc' PLACING 'X' FROM 2 FOR 0), overlay('abcdef' PLACING 'X' FROM 4 FOR -2);
SELECT strpos('héllo', 'l'), strpos('', ''), strpos('a', 'ab'), starts_with('abc', ''), 'abc' ^@ 'b';
SELECT split_part('a--b---c', '--', -1), split_part('abc', '', 1), split_part('abc', '', 2), split_part('', ',', 1), split_part('a,b', ',', -3), split_part('aéb', 'é', 2);
SELECT replace('aaa', 'aa', 'b'), replace('abc', '', 'x'), translate('héllo', 'élé', 'e'), translate('abc', '', 'x');
SELECT string_to_array('aéc', NULL), string_to_array('a,b', ''), string_to_array('a,*,', ',', '*'), string_to_array(NULL, ','), string_to_array('', NULL), string_to_array('a,,b', ',', '');
SELECT string_to_table('x|y||z', '|', 'y');
-- fails
SELECT overlay('abc' PLACING 'X' FROM 0);
-- fails
SELECT split_part('a', ',', 0);

-- Codes
SELECT ascii(''), ascii('😀'), chr(128512), to_hex(-1), to_hex(-1::bigint), to_hex(0);
SELECT unistr('d\0061t\+000061 \u00e9 \U0001F600 \\ \D83D\DE00');
-- fails
SELECT chr(0);
-- fails
SELECT chr(55296);
-- fails
SELECT chr(-1);
-- fails
SELECT unistr('\12');

-- Concatenation and quoting
SELECT concat(true, NULL, 1.50, 'a'::char(3), ARRAY[1, 2]), concat(NULL), concat_ws(NULL, 'a'), concat_ws(',', NULL, '', NULL, 'b');
SELECT 'a'::char(3) || 'b', false || 'x', 1 || '2', 'a'::varchar || 'b'::name, 'x' || 1.5::real;
SELECT quote_ident('a b'), quote_ident('a"b'), quote_ident('abc'), quote_ident(''), quote_ident('user'), quote_ident('1a');
SELECT quote_literal('a\b'), quote_literal(42), quote_literal(true), quote_literal(NULL), quote_nullable(NULL), quote_nullable('it''s');
SELECT parse_ident('"Some ""x""" . Tab$1'), parse_ident('a.b(int)', false);
-- fails
SELECT 1 || 2;
-- fails
SELECT parse_ident('a.');

-- format
SELECT format('%2$s %1$s %s', 'a', 'b'), format('%s|%L|%s', NULL, NULL, true), format(NULL, 1), format('plain'), format('%%s');
SELECT format('%*s|', 4, 'é'), format('%*s|', -4, 'a'), format('%-*2$s|', 'x', 3, 'y'), format('%1$*2$s|', 'a', '3'), format('%6I|%-6L|', 'A', 'b'), format('%*s', NULL, 'a');
-- fails
SELECT format('%s %s', 1);
-- fails
SELECT format('%d', 1);
-- fails
SELECT format('100%');
-- fails
SELECT format('%I', NULL);
-- fails
SELECT format('%0$s', 1);

-- LIKE
SELECT '' LIKE '', '' LIKE '%', '' LIKE '_', 'é' LIKE '_', 'é' LIKE '__', 'abc' LIKE '%%_c', 'abc' LIKE '%_%_%_%_';
SELECT 'mississippi' LIKE '%iss%pi', 'mississippi' LIKE 'm%ss%s_', 'aab' LIKE '%ab', 'abab' LIKE '%a_a', 'aéb' LIKE '%é_', 'èé' LIKE '%é';
SELECT 'a%' LIKE 'a\%', 'a\' LIKE 'a\\', 'ab' LIKE '\a\b', 'a\b' LIKE 'a\b' ESCAPE '', 'a_' LIKE 'aé_' ESCAPE 'é', 'a%' LIKE 'a%%' ESCAPE '%', 'a' LIKE 'a\';
SELECT 'ABC' ILIKE '%b_', 'É' ILIKE 'é', 'abc' NOT ILIKE 'A%', 'a'::char(3) LIKE 'a', 'a'::char(3) LIKE 'a  ', '\xc3a9'::bytea LIKE '__'::bytea;
-- fails
SELECT 'ab' LIKE 'a\';
-- fails
SELECT 'a' LIKE 'a' ESCAPE 'xy';
-- fails
SELECT 1 LIKE '1';

-- Bytea
SELECT substr('\x010203'::bytea, 0, 3), substr('\x01'::bytea, 5), overlay('\x010203'::bytea PLACING '\xff'::bytea FROM 2), position('\x02'::bytea IN '\x0102'::bytea);
SELECT btrim('\x000100'::bytea, '\x00'::bytea), ltrim('\x0000'::bytea, '\x00'::bytea), rtrim('\x000100'::bytea, '\x00'::bytea), bit_count('\xff01'::bytea), bit_length('\x00'::bytea);
SELECT get_bit('\x0180'::bytea, 0), get_bit('\x0180'::bytea, 15), set_bit('\x00'::bytea, 7, 1), set_byte('\x0102'::bytea, 1, 511), get_byte('\xff'::bytea, 0);
-- fails
SELECT get_byte('\x01'::bytea, 1);
-- fails
SELECT set_bit('\x01'::bytea, 0, 2);

-- Digests and encodings
SELECT md5(''), md5('é'), md5('\x00'::bytea), sha224(''), sha384('a'), sha512('a');
SELECT encode('\x005c7f80410a'::bytea, 'escape') = E'\\000\\\\\x7f\\200A\n', length(encode(repeat('a', 57)::bytea, 'base64')), length(encode(repeat('a', 120)::bytea, 'BASE64')), encode('', 'hex');
SELECT decode('YW Jj ZA==', 'base64'), decode('a\\b\001', 'escape'), decode('0A ff', 'hex'), decode('', 'base64');
SELECT convert_to('é', 'LATIN1'), convert_from('\xe9', 'latin1'), convert_from('\xc3a9', 'utf-8'), convert('\xe9', 'LATIN1', 'UTF8'), length('\xc3a9'::bytea, 'UTF8');
-- fails
SELECT decode('abc', 'hex');
-- fails
SELECT decode('YQ', 'base64');
-- fails
SELECT encode('a', 'rot13');
-- fails
SELECT convert_from('\xff', 'UTF8');
-- fails
SELECT convert_to('😀', 'LATIN1');
