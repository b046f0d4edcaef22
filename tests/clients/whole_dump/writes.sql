-- What an application goes on to do after the restore. No stored value may depend on chance or on the clock.
INSERT INTO accounts (uuid, handle, name, token, created_at, last_ip)
VALUES (tools.uuid_nil(), 'Renée', 'Renée Ångström', 'fixed', '2024-05-01', '203.0.113.9');
UPDATE accounts SET plan = 'ENTERPRISE', name = 'Zoë Løkken' WHERE handle = 'ZOE';
INSERT INTO billing.payments (account_id, amount, method, paid_on) VALUES (4, 990, 'bank', '2024-07-01'), (4, DEFAULT, DEFAULT, '2030-01-01');
UPDATE billing.payments SET paid_on = paid_on + 200 WHERE id % 5 = 0;
DELETE FROM billing.payments WHERE id % 7 = 0;
INSERT INTO rooms_room (slug, seats) VALUES ('cellar', 2);
INSERT INTO rooms_booking (room_id, during) VALUES (3, tstzrange('2024-04-01 00:00Z', '2024-04-02 06:00Z'));
INSERT INTO events VALUES (21, '198.51.100.3', '{"step": 1}');
DELETE FROM events WHERE origin << '198.51.100.8/29';
