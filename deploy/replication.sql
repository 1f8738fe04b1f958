-- The user and the publication that connector.json reads through. The server needs wal_level = logical.
-- Run it as a superuser, then give the user a password in psql: \password cardwatch_cdc

DO $$
BEGIN
    -- A role belongs to the whole server, so another database may have made it already.
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'cardwatch_cdc') THEN
        CREATE ROLE cardwatch_cdc LOGIN REPLICATION;
    END IF;

    -- Made here, because Debezium would have to own the tables to make it.
    IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = 'cardwatch') THEN
        CREATE PUBLICATION cardwatch FOR TABLE transactions, card_blacklist, account_profile;
    END IF;

    EXECUTE format('GRANT CONNECT ON DATABASE %I TO cardwatch_cdc', current_database());
END
$$;

-- For the snapshot. The user can write nothing.
GRANT USAGE ON SCHEMA public TO cardwatch_cdc;
GRANT SELECT ON transactions, card_blacklist, account_profile TO cardwatch_cdc;
