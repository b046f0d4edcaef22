"""Functions, operators and casts by result type. None can fail on the operands that it asks for.

`$type` stands for any expression of that type, `#type` for a small one, and `@type` for a pinned one.
`T` is the result's type.
"""

from __future__ import annotations


def forms(text: str) -> list[str]:
    return [form.strip() for line in text.strip().splitlines() for form in line.split(" ; ")]


OF_ANY_TYPE = forms("""
    CASE WHEN $bool THEN $T ELSE $T END ; CASE WHEN $bool THEN $T WHEN $bool THEN $T END
    CASE $int4 WHEN 1 THEN $T WHEN $int4 THEN NULL ELSE $T END ; CASE $text WHEN 'a' THEN $T ELSE $T END
    coalesce($T, $T) ; coalesce($T, NULL, $T) ; nullif($T, $T)::T ; greatest(@T, @T) ; least(@T, @T, NULL)
""")

BY_TYPE = {
    "int4": forms("""
        #int4 + #int4 ; #int4 - #int4 ; #int4 * #int4 ; $int4 / nullif(#int4, 0) ; $int4 % nullif($int4, 0)
        #int4 + 1 ; $int4 % 2 ; - #int4 ; abs($int4) ; #int2 + #int4 ; $int4 & $int4 ; $int4 | $int4 ; #int4 << 2
        gcd(#int4, #int4) ; length($text) ; octet_length($text) ; length($bpchar) ; length($bytea) ; ascii($text)
        strpos($text, $text) ; position($text IN $text) ; $date - $date ; cardinality($_int4) ; ($_int4)[$int4]
        array_length($_text, 1) ; array_position($_int4, $int4) ; jsonb_array_length('[]' || $jsonb)
        #numeric::int4 ; #float8::int4 ; #int8::int4 ; $bool::int4 ; CAST($int2 AS integer) ; $int4::text::int4
        num_nulls($int4, $text) ; width_bucket(#numeric, 0, 10, 4) ; scale(#numeric) ; regexp_count($text, '[ab]')
    """),
    "int8": forms("""
        #int8 + #int4 ; #int8 * #int8 ; #int4 - #int8 ; $int8 / nullif(#int8, 0) ; $int8 % 3 ; abs($int8)
        $int4::int8 ; #numeric::int8 ; coalesce($int4, $int8) ; #int8 * 4294967296
    """),
    "int2": forms("#int2 + #int2 ; #int2 * #int2 ; #int4::int2 ; abs($int2)"),
    "numeric": forms("""
        $numeric + $numeric ; $numeric - $int4 ; #numeric * $numeric ; #numeric / nullif(#numeric, 0) ; - $numeric
        $numeric % nullif(#numeric, 0) ; $int8 / 3.0 ; round($numeric) ; round($numeric, #int4 % 4) ; abs($numeric)
        trunc($numeric, 1) ; ceil($numeric) ; floor($numeric) ; sign($numeric) ; sqrt(abs(#numeric)) ; #numeric ^ 2
        ln(abs(#numeric) + 1) ; exp(#numeric / 50) ; div(#numeric, 0.3) ; $int4::numeric ; $float8::numeric
        #numeric::numeric(6, 1) ; coalesce($int4, $numeric) ; extract(year FROM $date) ; extract(dow FROM $date)
        extract(epoch FROM $interval) ; extract(second FROM $timestamp) ; extract(week FROM $timestamptz)
    """),
    "float8": forms("""
        #float8 + $float8 ; #float8 * #float8 ; #float8 / nullif(#float8, 0) ; #float4 - #int4 ; #numeric * #float8
        - $float8 ; abs($float8) ; round($float8) ; floor($float8) ; trunc($float8) ; sqrt(abs($float8))
        power(#float8, 2) ; $int8::float8 ; #numeric::float8 ; $float4::float8 ; date_part('doy', $timestamp)
    """),
    "float4": forms("#float4 + #float4 ; #float4 * #float4 ; #float8::float4 ; $int4::float4"),
    "text": forms(r"""
        $text || $text ; $text || $int4 ; upper($text) ; lower($text) ; initcap($text) ; reverse($text) ; md5($text)
        left($text, #int4) ; right($text, #int4) ; substr($text, #int4) ; substring($text FROM #int4 FOR 2)
        btrim($text, 'a ') ; trim(LEADING 'a' FROM $text) ; lpad($text, #int4, '*') ; repeat(left($text, 3), #int4 % 3)
        replace($text, 'a', 'bb') ; translate($text, 'ab', 'b') ; split_part($text, ',', 1) ; quote_nullable($text)
        concat($text, $numeric, $bool) ; concat_ws('-', $text, $int4, $date) ; format('%s/%L', $int4, $text)
        overlay($text PLACING 'x' FROM 2) ; regexp_replace($text, '(a|b)', '<\1>', 'g') ; substring($text FROM '[a-z]+')
        to_char($timestamp, 'YYYY-MM-DD HH24:MI Dy') ; to_char(#numeric, 'FM990.00') ; encode($bytea, 'hex')
        $jsonb ->> 'a' ; $jsonb ->> $int4 ; $jsonb #>> '{a,b}' ; jsonb_typeof($jsonb) ; ($_text)[$int4]
        array_to_string($_int4, ',', '?') ; $int4::text ; $numeric::text ; $float8::text ; $bool::text ; $date::text
        $interval::text ; $timestamptz::text ; $jsonb::text ; $_text::text ; $varchar::text ; $bpchar::text
        $uuid::text ; $float4::text ; $varchar || $bpchar ; to_json($timestamp)::text
    """),
    "varchar": forms("$text::varchar(2) ; $int4::varchar ; $bpchar::varchar"),
    "bpchar": forms("$text::char(2) ; $varchar::char(3)"),
    "bool": forms("""
        $text LIKE 'a%' ; $text NOT LIKE '_' ; $text ILIKE '%A%' ; $text ~ '^[ab]+' ; $text !~* 'A' ; $bpchar LIKE 'a'
        $text SIMILAR TO '(a|b)%' ; starts_with($text, $text) ; $bool IS TRUE ; $bool IS NOT FALSE ; $bool IS UNKNOWN
        $int4 = ANY ($_int4::int4[]) ; $int4 <> ALL ($_int4::int4[]) ; $text < ANY ($_text::text[])
        $_int4 @> $_int4 ; $_text && $_text
        $jsonb @> $jsonb ; $jsonb ? $text ; $int4::bool ; ($int4, $text) = ($int4, $text)
        ($int4, $int4) < ($int4, $int8) ; ($int4, $text) IS NULL ; ($int4, $text) IN ((1, 'a'), ($int4, $text))
        $int4 BETWEEN SYMMETRIC $int4 AND $int4 ; ($date, $date) OVERLAPS ($date, $date)
    """),
    "date": forms("""
        $date + #int4 ; $date - #int4 ; $timestamp::date ; $timestamptz::date ; make_date(2024, abs(#int4) % 12 + 1, 28)
        current_date - (current_date - $date)
    """),
    "timestamp": forms("""
        $timestamp + #int4 * interval '1 mon 1 hour' ; $date - #int4 * interval '36 hours' ; $date + $time
        date_trunc('month', $timestamp) ; date_trunc('week', $timestamp) ; $date::timestamp ; $timestamp::timestamp(0)
        $timestamptz AT TIME ZONE 'America/New_York' ; date_bin('7 hours', $timestamp, '2024-01-01')
    """),
    "timestamptz": forms("""
        $timestamptz + #int4 * interval '1 day' ; date_trunc('day', $timestamptz) ; $date::timestamptz
        $timestamp AT TIME ZONE 'America/New_York' ; to_timestamp(#float8) ; now() - (now() - $timestamptz)
    """),
    "time": forms("$time + $interval ; $timestamp::time"),
    "interval": forms("""
        $interval + $interval ; - $interval ; $interval / 2 ; #float8 * interval '1 mon 1 day' ; $time - $time
        $timestamp - $timestamp ; age($timestamp, $timestamp) ; justify_hours($interval) ; make_interval(days => #int4)
    """),
    "jsonb": forms("""
        $jsonb -> 'a' ; $jsonb -> $int4 ; $jsonb #> '{b,0}' ; $jsonb || $jsonb ; to_jsonb($text) ; to_jsonb($_int4)
        to_jsonb(@numeric) ; jsonb_build_object('a', $int4, 'b', $jsonb) ; jsonb_build_array($text, $bool, $date)
        jsonb_strip_nulls($jsonb) ; ('[]' || $jsonb) - 'a' ; jsonb_set('{"a": 0}', '{b}', $jsonb)
    """),
    "_int4": forms("""
        ARRAY[$int4, $int4] ; $_int4 || $_int4 ; array_append($_int4, $int4) ; array_remove($_int4, $int4)
        ($_int4)[1:#int4] ; array_positions($_text, $text)
    """),
    "_text": forms("""
        ARRAY[$text] ; string_to_array($text, ' ') ; array_prepend($text, $_text) ; $_int4::text[]
        regexp_match($text, '(a)(b)?')
    """),
    "bytea": forms("$bytea || $bytea ; convert_to($text, 'UTF8') ; substr($bytea, 2)"),
    "uuid": forms("md5($text)::uuid"),
}

# Integers that fail on some values: the operand's type, the form, and a test that is true wherever the form fails.
FAILING = [
    ("int4", "(10 / {})", "({} = 0)"),
    ("int4", "(7 % ({} % 100 - 1))", "({} % 100 = 1)"),
    ("int4", "(({} % 100 * 15000)::int2 / 9000)", "(abs({} % 100) > 2)"),
    ("text", "({}::int4)", "({} !~ '^[0-9]{{1,4}}$')"),
]

# Set-returning functions, each with the type of its one column.
SETS = [
    ("int4", "generate_series(1, #int4 % 4)"),
    ("int4", "generate_series(#int4 % 3, -1, -2)"),
    ("int4", "unnest(($_int4)[1:4])"),
    ("int4", "generate_subscripts(($_text)[1:4], 1)"),
    ("numeric", "generate_series(#numeric % 2, 2, 1.5)"),
    ("text", "unnest(($_text)[1:4])"),
    ("text", "regexp_split_to_table(left($text, 5), '[ ,]')"),
    ("text", "jsonb_object_keys(jsonb_build_object('a', 1, coalesce($text, ''), 2))"),
    ("jsonb", "jsonb_array_elements(jsonb_build_array($jsonb, $int4))"),
]

# Aggregates that also serve as window functions. Floats are summed as quarters, which is exact in any order.
FOLDS = {
    "int8": forms("count(*) ; count($int4) ; count($text) ; sum($int4) ; sum($int2) ; bit_or($int8) ; count($numeric)"),
    "int4": forms("bit_and($int4) ; bit_xor($int4)"),
    "numeric": forms("""
        sum($numeric) ; sum($int8) ; avg($int4) ; avg($numeric) ; var_pop($int4) ; stddev_samp(#numeric)
    """),
    "float8": forms("sum(round(#float8 * 4) / 4 + 0) ; avg(round(#float8 * 4) / 4 + 0)"),
    "bool": forms("bool_and($bool) ; bool_or($bool) ; every($bool)"),
    "interval": forms("sum($interval) ; avg($interval)"),
}
WITHOUT_EXTREMES = ("bool", "jsonb", "bytea", "uuid", "varchar")
