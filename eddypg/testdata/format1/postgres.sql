
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA eddy;

CREATE FUNCTION eddy.append(after_ts bigint, after_mark bigint, new_ts bigint, new_mark bigint, new_size bigint, new_claims bytea, new_tables text[], new_ids bytea[], new_keys bytea[], new_docs bytea[], notice text) RETURNS boolean
    LANGUAGE plpgsql
    SET lock_timeout TO '2500ms'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$ BEGIN
    PERFORM eddy.lock();
    INSERT INTO eddy.log (ts, mark, follows, size, claims, tables, ids, docs)
    SELECT new_ts, new_mark, after_ts, new_size, new_claims, new_tables, new_ids, new_docs
    FROM (SELECT ts, mark FROM eddy.log ORDER BY ts DESC LIMIT 1) last
    WHERE (last.ts, last.mark) = (after_ts, after_mark);
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO eddy.rows SELECT * FROM unnest(new_tables, new_keys, new_docs) c (table_name, key, doc) WHERE c.doc IS NOT NULL
    ON CONFLICT (table_name, key) DO UPDATE SET doc = excluded.doc;
    IF array_position(new_docs, NULL) IS NOT NULL THEN
        DELETE FROM eddy.rows r USING unnest(new_tables, new_keys, new_docs) c (table_name, key, doc)
        WHERE c.doc IS NULL AND r.table_name = c.table_name COLLATE "C" AND r.key = c.key;
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    PERFORM pg_notify('eddy', notice);
    RETURN true;
END $$;

CREATE FUNCTION eddy.broadcast(sender bigint, sent bytea[]) RETURNS void
    LANGUAGE plpgsql
    SET lock_timeout TO '2500ms'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$ BEGIN
    PERFORM pg_advisory_xact_lock(1701078137, 2);
    INSERT INTO eddy.broadcasts
    SELECT greatest(max(id) + 1, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint), sender, sent FROM eddy.broadcasts;
    PERFORM pg_notify('eddy', '');
END $$;

CREATE FUNCTION eddy.broadcasts_after(since bigint, hearer bigint) RETURNS TABLE(id bigint, messages bytea[])
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
    SELECT id, CASE WHEN node <> hearer THEN messages END FROM eddy.broadcasts
    WHERE id > greatest(since, (extract(epoch FROM now() - interval '5s') * 1e6)::bigint) ORDER BY id
$$;

CREATE FUNCTION eddy.evict() RETURNS void
    LANGUAGE sql
    AS $$
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (1701078137, 1, 2) AND granted
      AND datname = current_database() AND wait_event_type = 'Client' AND xact_start < now() - interval '2s'
$$;

CREATE FUNCTION eddy.lock() RETURNS void
    LANGUAGE sql
    AS $$SELECT pg_advisory_xact_lock(1701078137, 1)$$;

CREATE FUNCTION eddy.read(since bigint, most_entries integer, most_bytes bigint) RETURNS TABLE(ts bigint, mark bigint, reach bigint, claims bytea, tables text[], ids bytea[], docs bytea[])
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    e eddy.log;
BEGIN
    FOR e IN SELECT * FROM eddy.log l WHERE l.ts >= since ORDER BY l.ts LOOP
        ts := e.ts; mark := e.mark; reach := e.ts;
        IF e.ts > since THEN
            claims := e.claims; tables := e.tables; ids := e.ids; docs := e.docs;
            most_entries := most_entries - 1; most_bytes := most_bytes - e.size;
        END IF;
        IF most_entries <= 0 OR most_bytes <= 0 THEN
            reach := (SELECT max(l.ts) FROM eddy.log l);
            RETURN NEXT;
            RETURN;
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;

CREATE FUNCTION eddy.take_turn() RETURNS void
    LANGUAGE plpgsql
    SET lock_timeout TO '2500ms'
    AS $$ BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '2s', true), eddy.lock();
END $$;

CREATE FUNCTION eddy."trim"(keep interval) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$ BEGIN
    IF NOT pg_try_advisory_xact_lock(1701078137, 3) THEN
        RETURN;
    END IF;
    -- The entry before the first young one is where a node may have stood just now.
    DELETE FROM eddy.log WHERE ts < (SELECT max(ts) FROM eddy.log WHERE ts < coalesce(
        (SELECT min(ts) FROM eddy.log WHERE made > now() - keep), 9223372036854775807));
    DELETE FROM eddy.broadcasts WHERE id < (extract(epoch FROM now() - interval '10s') * 1e6)::bigint;
    -- A listener that has stopped reading would fill the queue, and then every commit would fail.
    IF pg_notification_queue_usage() > 0.1 THEN
        PERFORM pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query = 'LISTEN eddy';
    END IF;
END $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE UNLOGGED TABLE eddy.broadcasts (
    id bigint NOT NULL,
    node bigint NOT NULL,
    messages bytea[] NOT NULL
);

CREATE TABLE eddy.log (
    ts bigint NOT NULL,
    mark bigint NOT NULL,
    follows bigint NOT NULL,
    made timestamp with time zone DEFAULT now() NOT NULL,
    size bigint DEFAULT 0 NOT NULL,
    claims bytea,
    tables text[],
    ids bytea[],
    docs bytea[]
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY eddy.log ALTER COLUMN tables SET STORAGE EXTERNAL;
ALTER TABLE ONLY eddy.log ALTER COLUMN ids SET STORAGE EXTERNAL;
ALTER TABLE ONLY eddy.log ALTER COLUMN docs SET STORAGE EXTERNAL;

CREATE TABLE eddy.meta (
    format integer NOT NULL,
    secret bytea NOT NULL
);

CREATE TABLE eddy.rows (
    table_name text NOT NULL COLLATE pg_catalog."C",
    key bytea NOT NULL,
    doc bytea NOT NULL
)
WITH (fillfactor='90');

INSERT INTO eddy.log VALUES (1798899013730899, 8965241187360788445, 0, '2027-01-02 14:10:13.72797+00', 0, NULL, NULL, NULL, NULL);
INSERT INTO eddy.log VALUES (1798899013816801, 6252929607670014622, 1798899013730899, '2027-01-02 14:10:13.817023+00', 125, NULL, '{_rules}', '{NULL}', '{"\\x7b225f6964223a226974656d73222c225f6372656174696f6e54696d65223a302c2272756c6573223a5b7b22696e646578223a2262795f6e616d65222c22636f6c756d6e73223a5b5b226e616d65225d5d2c227a65726f73223a5b22225d2c22756e74696c223a313739383839393133333831367d5d7d"}');
INSERT INTO eddy.log VALUES (1798899013854745, 7625319791622174594, 1798899013816801, '2027-01-02 14:10:13.854987+00', 130, NULL, '{_rules}', '{"\\x6974656d73"}', '{"\\x7b225f6964223a226974656d73222c225f6372656174696f6e54696d65223a302c2272756c6573223a5b7b22696e646578223a2262795f6e616d65222c22636f6c756d6e73223a5b5b226e616d65225d5d2c227a65726f73223a5b22225d2c22756e74696c223a313739383839393133333835337d5d7d"}');
INSERT INTO eddy.log VALUES (1798899013858762, 8289357158552112428, 1798899013854745, '2027-01-02 14:10:13.858835+00', 106, NULL, '{items}', '{NULL}', '{"\\x7b225f6964223a22687a6b79386d786876706b67673767627934346b6d366335627a6b6b3438797437646867222c225f6372656174696f6e54696d65223a313739383839393031333835382e3537322c226e616d65223a226561726c79222c226e223a307d"}');
INSERT INTO eddy.log VALUES (1798899013863105, 1658185082661974222, 1798899013858762, '2027-01-02 14:10:13.863235+00', 105, NULL, '{items}', '{NULL}', '{"\\x7b225f6964223a22687a6b79386d7868766d70616432397736736d7966666768656b64713879663770316167222c225f6372656174696f6e54696d65223a313739383839393031333836332e3038352c226e616d65223a22676f6e65222c226e223a307d"}');
INSERT INTO eddy.log VALUES (1798899013871138, 2283824259968502411, 1798899013863105, '2027-01-02 14:10:13.871209+00', 41, NULL, '{items}', '{"\\x687a6b79386d7868766d70616432397736736d7966666768656b64713879663770316167"}', '{NULL}');
INSERT INTO eddy.log VALUES (1798899013872425, 7943272999275632137, 1798899013871138, '2027-01-02 14:10:13.87248+00', 105, NULL, '{items}', '{NULL}', '{"\\x7b225f6964223a22687a6b79386d786876706a7673646d30726864326176726d686b64687072303470613430222c225f6372656174696f6e54696d65223a313739383839393031333837322e3430322c226e616d65223a226c617465222c226e223a307d"}');

INSERT INTO eddy.meta VALUES (1, '\xec327e62435d7d1a7453f59d162525f96cc70c87dac78a138b12ff63628669e6');

INSERT INTO eddy.rows VALUES ('_rules', '\x6974656d73', '\x7b225f6964223a226974656d73222c225f6372656174696f6e54696d65223a302c2272756c6573223a5b7b22696e646578223a2262795f6e616d65222c22636f6c756d6e73223a5b5b226e616d65225d5d2c227a65726f73223a5b22225d2c22756e74696c223a313739383839393133333835337d5d7d');
INSERT INTO eddy.rows VALUES ('items', '\x687a6b79386d786876706b67673767627934346b6d366335627a6b6b3438797437646867', '\x7b225f6964223a22687a6b79386d786876706b67673767627934346b6d366335627a6b6b3438797437646867222c225f6372656174696f6e54696d65223a313739383839393031333835382e3537322c226e616d65223a226561726c79222c226e223a307d');
INSERT INTO eddy.rows VALUES ('items', '\x687a6b79386d786876706a7673646d30726864326176726d686b64687072303470613430', '\x7b225f6964223a22687a6b79386d786876706a7673646d30726864326176726d686b64687072303470613430222c225f6372656174696f6e54696d65223a313739383839393031333837322e3430322c226e616d65223a226c617465222c226e223a307d');

ALTER TABLE ONLY eddy.broadcasts
    ADD CONSTRAINT broadcasts_pkey PRIMARY KEY (id);

ALTER TABLE ONLY eddy.log
    ADD CONSTRAINT log_follows_key UNIQUE (follows);

ALTER TABLE ONLY eddy.log
    ADD CONSTRAINT log_pkey PRIMARY KEY (ts);

ALTER TABLE ONLY eddy.rows
    ADD CONSTRAINT rows_pkey PRIMARY KEY (table_name, key);

