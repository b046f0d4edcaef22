-- nexmark_tables.sql in Flink's dialect. `:folder` holds a folder of CSV files for each table.

CREATE TABLE person (
    id BIGINT, name STRING, email STRING, credit_card STRING, city STRING, state STRING, `at` TIMESTAMP(3),
    extra STRING, WATERMARK FOR `at` AS `at` - INTERVAL '4' SECOND)
WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = ':folder/person');

CREATE TABLE auction (
    id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT, `at` TIMESTAMP(3),
    expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra STRING,
    WATERMARK FOR `at` AS `at` - INTERVAL '4' SECOND)
WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = ':folder/auction');

CREATE TABLE bid (
    auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `at` TIMESTAMP(3), extra STRING,
    WATERMARK FOR `at` AS `at` - INTERVAL '4' SECOND)
WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = ':folder/bid');
