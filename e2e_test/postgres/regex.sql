-- Regular expressions and SIMILAR TO.

-- Syntax
SELECT 'a{b' ~ 'a{b', 'a]' ~ 'a]', 'a}' ~ 'a}', '' ~ '', 'b' ~ 'a|', 'aaa' ~ '^a{2,}$', 'a' ~ '^a{0}a$', 'a' ~ '()a';
SELECT ']' ~ '[]]', '-' ~ '[a-]', '^' ~ '[a^]', '[' ~ '[[]', '&' ~ '[a&&b]', ']' ~ '[^]a]', '-' ~ '[[.-.]]', '~' ~ '[~~]', ',' ~ '[+--]';
SELECT '5' ~ '[\d]', 'a' ~ '[^\D]', '_' ~ '[[:word:]]', 'é' ~ '\w', 'é' ~ '\W', 'é' ~ '[à-ü]', E'\t' ~ '[[:blank:]]', '\' ~ '[\\]';
SELECT 'A' ~ '\x41', 'A' ~ '\101', 'é' ~ '\u00e9', E'\b' ~ '\b', '\' ~ '\B', E'\001' ~ '\cA', '<' ~ '\<', 'a b' ~ 'a\ b';
SELECT 'a cat' ~ '\mcat\M', 'scat' ~ '\mcat', 'scat' ~ '\Ycat', 'a cat' ~ '[[:<:]]cat[[:>:]]', E'a\n' ~ 'a\Z', E'a\n' ~ 'a$', 'écat' ~ '\ycat';
SELECT 'ab' ~ 'a(?=b)', 'ab' ~ 'a(?!b)', 'ab' ~ '(?<=a)b', 'ab' ~ '(?<!a)b', 'the the' ~ '\m(\w+) \1\M', 'aA' ~* '(a)\1', 'ab' ~ 'a(?#note)b';
SELECT 'a.c' ~ '***=a.c', 'abc' ~ '***=a.c', 'ABC' ~ '(?i)abc', 'ABC' ~* '(?c)abc', 'ab' ~ E'(?x) a # first\n b', 'a(' ~ '(?q)a(';
SELECT 'Q' ~* '[a-z]', 'q' ~* '[^Q]', 'q' ~* '[[:upper:]]', 'É' ~* 'é', 'a'::char(2) ~ 'a$', 'abc' !~* 'B';
-- fails
SELECT 'a' ~ '*a';
-- fails
SELECT 'a' ~ 'a**';
-- fails
SELECT 'a' ~ 'a)';
-- fails
SELECT 'a' ~ '[a';
-- fails
SELECT 'a' ~ '[z-a]';
-- fails
SELECT 'a' ~ '[[:nope:]]';
-- fails
SELECT 'a' ~ 'a{2,1}';
-- fails
SELECT 'a' ~ 'a{256}';
-- fails
SELECT 'a' ~ '\p{L}';
-- fails
SELECT 'a' ~ '(a)\2';
-- fails
SELECT 'a' ~ '(?<name>a)';
-- fails
SELECT 'a' ~ 'a(?i)';
-- fails
SELECT 'a' ~ 'a\';

-- Newlines
SELECT E'a\nb' ~ 'a.b', E'a\nb' ~ '^b', regexp_like(E'a\nb', '^b', 'n'), regexp_like(E'a\nb', 'a.b', 'n'), regexp_like(E'a\nb', 'a[^x]b', 'p'), regexp_like(E'a\nb', 'a$.b', 'w');

-- Longest and shortest matches
SELECT substring('foobar' FROM 'foo|foobar'), substring('ab' FROM 'a?(?:ab)?'), substring('xaaa' FROM 'a+?'), substring('XY1234Z' FROM 'Y*([0-9]{1,3})'), substring('XY1234Z' FROM 'Y*?([0-9]{1,3})');
SELECT regexp_match('abc01234xyz', '(.*)(\d+)(.*)'), regexp_match('abc01234xyz', '(.*?)(\d+)(.*)'), regexp_match('abc01234xyz', '(?:(.*?)(\d+)(.*)){1,1}');
SELECT regexp_match('weeknights', '(week|wee)(night|knights)'), regexp_match('<a><b>', '<(.+?)>'), regexp_match('a=1;b=2;', '\w+=(.*?);'), regexp_match('http://x', '(http|https)://(x)?(y)?');
SELECT regexp_replace('int integer', 'int|integer', 'T', 'g'), regexp_replace('<b>x</b>', '<.*?>', '', 'g'), regexp_match('abcd', '(a|ab)(c|bcd)');

-- Matching
SELECT regexp_match('abc', 'x'), regexp_match('abc', 'b'), regexp_match('abc', ''), regexp_match('ABC', '(b)(x)?', 'i'), substring('abc' FROM 'a(x)?'), substring('abc' FROM '');
SELECT regexp_matches('aéb', 'x*', 'g');
SELECT regexp_matches('a1b22', '([a-z])(\d+)');
SELECT regexp_matches('abc', 'x');
SELECT regexp_count('aaaa', 'aa'), regexp_count('éaéa', 'a', 3), regexp_count('abc', ''), regexp_count('abc', '', 4), regexp_count('abc', '', 5), regexp_count('aA', 'a', 1, 'i'), regexp_count('aa', '^a', 2);
SELECT regexp_instr('éab ab', 'ab'), regexp_instr('éab ab', 'ab', 1, 2), regexp_instr('éab ab', 'ab', 1, 2, 1), regexp_instr('abc', '(a)(b)', 1, 1, 0, '', 2), regexp_instr('abc', 'x'), regexp_instr('abc', 'b', 1, 1, 0, '', 1);
SELECT regexp_substr('a1b22c333', '\d+', 3), regexp_substr('a1b22', '\d+', 1, 3), regexp_substr('k=v', '(\w)=(\w)', 1, 1, '', 2), regexp_substr('k=v', '(\w)=', 1, 1, '', 2);
-- fails
SELECT regexp_match('a', 'a', 'g');
-- fails
SELECT regexp_like('a', 'a', 'z');
-- fails
SELECT regexp_count('a', 'a', 0);
-- fails
SELECT regexp_instr('a', 'a', 1, 1, 2);

-- Replacing
SELECT regexp_replace('abc', 'b*', 'X', 'g'), regexp_replace('éé', '', '-', 'g'), regexp_replace('abc', '$', '!'), regexp_replace('aaa', '^a', '', 'g');
SELECT regexp_replace('abc', 'b', '[\&\&]'), regexp_replace('abc', 'b', '\1'), regexp_replace('abc', '(b)', '\\\1\2'), regexp_replace('abc', 'b', '\n$0\'), regexp_replace('abc', 'b', '\0');
SELECT regexp_replace('aaaa', 'a', 'X', 2), regexp_replace('aaaa', 'a', 'X', 2, 0), regexp_replace('aaaa', 'a', 'X', 1, 3), regexp_replace('aAaA', 'a', 'X', 1, 2, 'gi'), regexp_replace('a', 'a', 'X', 9);
SELECT regexp_replace('1234567', '(\d)(?=(\d{3})+$)', '\1,', 'g'), regexp_replace('aabbc', '(.)\1', '\1', 'g'), regexp_replace('camelCaseName', '([a-z])([A-Z])', '\1_\2', 'g');
-- fails
SELECT regexp_replace('a', 'a', 'X', 1, -1);

-- Splitting
SELECT regexp_split_to_array('aéc', ''), regexp_split_to_array(',a,,b,', ','), regexp_split_to_array('', ','), regexp_split_to_array('the  fox', '\s*'), regexp_split_to_array('aXbxc', 'x', 'i');
SELECT regexp_split_to_table('oneTwoThree', '(?=[A-Z])');
-- fails
SELECT regexp_split_to_array('a', 'a', 'g');

-- SIMILAR TO
SELECT 'abc' SIMILAR TO 'a', 'abc' SIMILAR TO '_b_', 'abc' SIMILAR TO 'a.c', 'abab' SIMILAR TO '(ab){2}', 'a$' SIMILAR TO 'a$', 'b' NOT SIMILAR TO 'a|b';
SELECT '%' SIMILAR TO '[%_]', 'a' SIMILAR TO '[%_]', 'a%' SIMILAR TO 'a#%' ESCAPE '#', '7' SIMILAR TO '\d', 'a1' SIMILAR TO '[[:alpha:]_]_', '\' SIMILAR TO '\' ESCAPE '';
SELECT substring('foobar', '%#"o_b#"%', '#'), substring('foobar', '#"o_b#"%', '#'), substring('abc', 'a%', '#'), substring('aXbXc', '%X#"%', '#'), similar_to_escape('(a|b)%.');
-- fails
SELECT substring('a', '#"#"#"', '#');
