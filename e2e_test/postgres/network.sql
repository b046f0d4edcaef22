-- The types inet, cidr, macaddr and macaddr8.

-- Input and output.
SELECT v, v::inet, v::inet::text, v::inet::name FROM (VALUES ('10/8'), ('10.1/8'), ('10.1.2/20'), ('01.002.3.4'), ('1.2.3.4/08'), ('::'), ('::1.2.3.4'), ('::1:2'), ('::0.0.1.2'), ('::ffff:1.2/112'), ('1:0:0:2:0:0:0:3'), ('1:2:3:4:5:6:7::'), ('1:2:3:4:5:6:1.2.3.4'), ('ABCD::EF/127')) t (v);
SELECT v, v::cidr, abbrev(v::cidr) FROM (VALUES ('10'), ('10.1/24'), ('10.0/9'), ('128'), ('128.1.2'), ('192.168'), ('224'), ('224.1'), ('240'), ('0/0'), ('0x0a01'), ('0xa/4'), ('10.1.2.3'), ('::/0'), ('::1'), ('1::/16'), ('1:2::/32'), ('2001:db8:0:4::/64'), ('::ffff:1.2.3.0/120'), ('::ffff:0:0/96'), ('1:2:3:4:5:6:7:0/112')) t (v);
-- fails
SELECT ''::inet;
-- fails
SELECT '10'::inet;
-- fails
SELECT '10.1/24'::inet;
-- fails
SELECT '1.2.3.256'::inet;
-- fails
SELECT '1.2.3.4.5'::inet;
-- fails
SELECT '1.2.3.4/33'::inet;
-- fails
SELECT '1.2.3.4/'::inet;
-- fails
SELECT ' 1.2.3.4'::inet;
-- fails
SELECT '+1.2.3.4'::inet;
-- fails
SELECT '1::2::3'::inet;
-- fails
SELECT '1::/129'::inet;
-- fails
SELECT '::1/064'::inet;
-- fails
SELECT '12345::'::inet;
-- fails
SELECT 'é'::inet;
-- fails
SELECT '10.1/8'::cidr;
-- fails
SELECT '1.2.3.'::cidr;
-- fails
SELECT '0x'::cidr;
-- fails
SELECT '0xé'::cidr;
-- fails
SELECT '::1/64'::cidr;

-- Order, operators and functions.
CREATE TABLE host (ip inet PRIMARY KEY, net cidr);
INSERT INTO host (ip) VALUES ('10.1.2.3'), ('10.1.2.3/8'), ('10.0.0.0/8'), ('10.1.0.0/16'), ('10.1.2.3/16'), ('10.128.0.0/9'), ('9.255.255.255'), ('0.0.0.0/0'), ('255.255.255.255'), ('192.168.7.130/25'), ('::1'), ('::/0'), ('2001:db8::1/64'), ('2001:db8::/32'), ('::ffff:10.1.2.3'), ('::10.1.2.3/100'), ('fe80::1:0:0:2');
UPDATE host SET net = ip;
-- fails
INSERT INTO host VALUES ('10.1.2.3/32');
SELECT * FROM host ORDER BY ip;
SELECT * FROM host ORDER BY net DESC, ip LIMIT 5;
SELECT a.ip, b.ip, a.ip < b.ip, a.ip = b.net, a.ip << b.ip, a.ip <<= b.ip, a.ip >> b.net, a.net >>= b.ip, a.ip && b.ip, inet_same_family(a.ip, b.ip) FROM host a, host b;
SELECT a.ip, b.ip, a.ip & b.ip, a.net | b.ip, inet_merge(a.ip, b.ip) FROM host a JOIN host b ON family(a.ip) = family(b.ip);
SELECT ip, host(ip), text(ip), abbrev(ip), masklen(ip), network(ip), broadcast(ip), netmask(ip), hostmask(ip), ~ip, set_masklen(ip, 12), set_masklen(net, 12), set_masklen(net, -1), net::inet, cidr(ip), ip || '!', concat(ip, net) FROM host;
SELECT inet '10.0.0.255/8' + 1, 256 + inet '::ff', inet '10.0.0.0' - 1, inet '10.0.0.0' + -1, inet '10.0.1.0' - inet '10.0.2.0', inet '::1' - '::ffff', cidr '10/8' + 5;
-- fails
SELECT inet '255.255.255.255' + 1;
-- fails
SELECT inet '::' - 1;
-- fails
SELECT inet 'ffff::' - inet '::1';
-- fails
SELECT inet '::1' - inet '1.1.1.1';
-- fails
SELECT inet '::1' & '1.1.1.1';
-- fails
SELECT inet_merge('::1', '1.1.1.1');
-- fails
SELECT set_masklen(inet '1.1.1.1', 33);
-- fails
SELECT ip = text '::1' FROM host;
-- fails
SELECT ip LIKE '10%' FROM host;
-- fails
SELECT 1::inet;
SELECT min(ip), max(ip), min(net), count(DISTINCT net), array_agg(DISTINCT net), greatest(max(ip), cidr '10/8') FROM host;
SELECT net, count(*) FROM host GROUP BY net;
SELECT net FROM host UNION SELECT ip FROM host;
SELECT a.ip, b.ip FROM host a JOIN host b ON a.ip = b.net;
SELECT net FROM host JOIN (SELECT ip AS net FROM host) other USING (net);
SELECT ip FROM host WHERE ip IN ('::1', '10.1.2.3/8') OR ip << ANY ('{192.168/16,2001::/16}'::cidr[]);
SELECT ip FROM host WHERE ip > '10.0.0.0/8' AND ip <= cidr '192.168.8/24' ORDER BY ip DESC;
CREATE INDEX ON host (net);
SELECT * FROM host WHERE net = '10.0.0.0/8';
SELECT * FROM host WHERE net = '10.1.2.3/8';
SELECT * FROM host WHERE net = inet '10.1.0.0/16';
SELECT * FROM host WHERE ip = cidr '10.1.0.0/16';
SELECT to_json(ip), to_jsonb(host), host::text, ARRAY[ip, net], ARRAY[ip]::text[] FROM host;
SELECT * FROM jsonb_to_record('{"a": "::1", "b": ["10/8"]}') AS t (a inet, b cidr[]);
CREATE DOMAIN private AS inet CHECK (VALUE <<= '10/8');
SELECT '10.0.0.1'::private + 1, '10.0.0.1'::private = cidr '10.0.0.1';
-- fails
SELECT '11.0.0.1'::private;
CREATE TABLE seen (address text DEFAULT '::1', origin inet DEFAULT '0.0.0.0' REFERENCES host ON DELETE CASCADE);
INSERT INTO seen (origin) VALUES ('::1');
-- fails
INSERT INTO seen DEFAULT VALUES;
ALTER TABLE seen ALTER address DROP DEFAULT, ALTER address TYPE inet USING address::inet;
SELECT * FROM seen WHERE address = origin;

-- Partitions.
CREATE TABLE hashed (ip inet, net cidr, mac macaddr, long macaddr8, at timetz) PARTITION BY HASH (ip, net, mac, long, at);
SELECT ip, at, r FROM host, unnest('{01:00+02,01:00-03:30}'::timetz[]) at, generate_series(0, 30) r
WHERE satisfies_hash_partition('hashed'::regclass, 31, r, ip, net, macaddr '08002b010203', macaddr8 '08002b0102030405', at);
CREATE TABLE hit (ip inet) PARTITION BY RANGE (ip);
CREATE TABLE inside PARTITION OF hit FOR VALUES FROM ('10.0.0.0/8') TO ('11.0.0.0/8');
CREATE TABLE outside PARTITION OF hit DEFAULT;
INSERT INTO hit SELECT ip FROM host;
SELECT tableoid::regclass::text, ip FROM hit WHERE ip >= cidr '10.1/16';

-- Hardware addresses.
CREATE TABLE card (mac macaddr, long macaddr8);
INSERT INTO card (mac) VALUES ('8:0:2b:1:2:3'), ('08002b:010203'), ('08002B-0102FF'), ('0800.2b01.0203'), ('0800-2b01-0204'), ('ff002b010203'), ('00-00-00-00-00-01');
UPDATE card SET long = mac;
SELECT mac, long, long::macaddr, trunc(mac), trunc(long), ~mac, ~long, mac & 'ff:0f:ff:00:00:ff', long | '0100000000000010', macaddr8_set7bit(long), to_json(mac) FROM card ORDER BY mac;
SELECT DISTINCT long FROM card WHERE mac > '08:00:2b:01:02:03' ORDER BY 1 DESC;
SELECT macaddr8 '08:00:2b:01:02:03:04:05', macaddr8 '08002b01:02030405', macaddr8 '0800.2b01.0203';
-- fails
SELECT '08:00-2b:01:02:03'::macaddr;
-- fails
SELECT '108:00:2b:01:02:03'::macaddr;
-- fails
SELECT '0800:2b01:0203'::macaddr;
-- fails
SELECT '08002b0102030405'::macaddr;
-- fails
SELECT 'g8:00:2b:01:02:03'::macaddr;
-- fails
SELECT macaddr8 '8:0:2b:1:2:3';
-- fails
SELECT macaddr8 '08002b0102030405'::macaddr;
-- fails
SELECT min(mac) FROM card;

SELECT oid, typname, typlen, typbyval, typtype, typcategory, typispreferred, typelem, typarray, typinput::text, typsend::text, typalign, typstorage
FROM pg_type WHERE typname ~ '^_?(inet|cidr|macaddr8?)$' ORDER BY oid;
SELECT column_name, data_type, udt_name FROM information_schema.columns WHERE table_name IN ('host', 'card');
