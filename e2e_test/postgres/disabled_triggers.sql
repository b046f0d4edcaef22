-- DISABLE TRIGGER ALL suspends the foreign keys of one table, on whichever side it is.
DROP ROLE IF EXISTS trigger_owner;
CREATE TABLE team (id int PRIMARY KEY);
CREATE TABLE player (id int, team int REFERENCES team ON DELETE CASCADE);
BEGIN;
ALTER TABLE player DISABLE TRIGGER ALL;
INSERT INTO player VALUES (1, 1), (2, 2), (3, 3);
INSERT INTO team VALUES (1), (2);
ALTER TABLE player ENABLE TRIGGER ALL;
COMMIT;
-- fails
INSERT INTO player VALUES (4, 4);
ALTER TABLE team DISABLE TRIGGER ALL;
DELETE FROM team WHERE id = 1;
-- fails
INSERT INTO player VALUES (4, 1);
ALTER TABLE team ENABLE TRIGGER ALL;
DELETE FROM team;
SELECT * FROM player ORDER BY id;
BEGIN;
ALTER TABLE player DISABLE TRIGGER ALL;
ROLLBACK;
-- fails
INSERT INTO player VALUES (4, 4);
CREATE ROLE trigger_owner;
CREATE TABLE note (id int);
ALTER TABLE player OWNER TO trigger_owner;
ALTER TABLE note OWNER TO trigger_owner;
GRANT USAGE ON SCHEMA public TO trigger_owner;
SET ROLE trigger_owner;
ALTER TABLE note DISABLE TRIGGER ALL;
-- fails
ALTER TABLE player DISABLE TRIGGER ALL;
RESET ROLE;
DROP OWNED BY trigger_owner;
DROP ROLE trigger_owner;
