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
CREATE SCHEMA handrail;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE handrail.audit (
    id bigint NOT NULL,
    writer integer NOT NULL,
    seq bigint NOT NULL,
    line text NOT NULL
);
CREATE TABLE handrail.audit_heads (
    writer integer NOT NULL,
    seq bigint NOT NULL,
    hash text NOT NULL,
    signature text NOT NULL,
    used_at timestamp with time zone NOT NULL
);
ALTER TABLE handrail.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME handrail.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE handrail.audit_roster (
    writers integer NOT NULL,
    signature text NOT NULL
);
CREATE TABLE handrail.state (
    key bytea NOT NULL,
    value bytea NOT NULL,
    expires double precision NOT NULL
);
CREATE TABLE handrail.version (
    number integer
);
INSERT INTO handrail.audit OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, '{"agent":"agent","args":{"title":"Fault"},"args_hash":"28823df6f7d1b5c8f39bb07894ee3b8e226665b40ab7b10103c4dda8b8e8e5d2","class":"write","kind":"call","mode":"enforce","policy_hash":"00d2e04ea6eefc8b57b690e971195d7ef7317dc7748a41905d3038e28acd0626","run_id":"signed","seq":1,"session_id":"signed","stage":"executing","tool":"create_ticket","ts":"2100-01-01T12:00:15.801Z","v":1,"verb":"create","writer":1,"prev_hash":"0000000000000000000000000000000000000000000000000000000000000000","hash":"3649a3782acfeffac3f01d3e67caf4f4a72043e0c6476c24a6407b9d1c2baaa7","signature":"hmac-sha256:9b4c1bf8a7b5fc2d2821f4078195386e615e9957fdfda28bdc937a230e16ec6a"}');
INSERT INTO handrail.audit OVERRIDING SYSTEM VALUE VALUES (2, 1, 2, '{"agent":"agent","args":{"title":"Fault"},"args_hash":"28823df6f7d1b5c8f39bb07894ee3b8e226665b40ab7b10103c4dda8b8e8e5d2","class":"write","counters":{"tool_calls":1,"writes":1},"evaluated_decision":"allow","kind":"call","latency_ms":17.201,"mode":"enforce","mutation":{"args":{"title":"Fault"},"target":null,"tool":"create_ticket","upstream":null,"usd":0,"verb":"create"},"outcome":"ok","policy_hash":"00d2e04ea6eefc8b57b690e971195d7ef7317dc7748a41905d3038e28acd0626","reason":"its name says ''create''","run_id":"signed","seq":2,"session_id":"signed","started_seq":1,"tool":"create_ticket","ts":"2100-01-01T12:00:15.803Z","v":1,"verb":"create","writer":1,"prev_hash":"3649a3782acfeffac3f01d3e67caf4f4a72043e0c6476c24a6407b9d1c2baaa7","hash":"1f5157950b894b715d91941d4286978373b9d1ee2c623dac58d8b7d202fa1a10","signature":"hmac-sha256:e6940c832b37b746e7d414b6dd71f67a73721f7567d1ef4176841919e49e92ef"}');
INSERT INTO handrail.audit OVERRIDING SYSTEM VALUE VALUES (3, 2, 1, '{"act":"kill","agent":"operator","kind":"operator","policy_hash":"00d2e04ea6eefc8b57b690e971195d7ef7317dc7748a41905d3038e28acd0626","reason":"Incident 7","run_id":"","seq":1,"ts":"2100-01-01T12:00:16.149Z","v":1,"writer":2,"prev_hash":"0000000000000000000000000000000000000000000000000000000000000000","hash":"502217e7a4c2b258c65c08baa1b5ba0985d3b0decfdaccdd1d66e45125667563","signature":"hmac-sha256:2a6a2ef1772a68c986dcd6393e9126bd46916b2fc0402cd0b4b93f6537d7f8f5"}');
INSERT INTO handrail.audit_heads VALUES (1, 2, '1f5157950b894b715d91941d4286978373b9d1ee2c623dac58d8b7d202fa1a10', 'hmac-sha256:f2ddbbd2a56b806f1b86df2ff77f6981f37bd066b971d4dfb7cc7264d43b83fb', '2027-01-02 19:30:57.083815+00');
INSERT INTO handrail.audit_heads VALUES (2, 1, '502217e7a4c2b258c65c08baa1b5ba0985d3b0decfdaccdd1d66e45125667563', 'hmac-sha256:a629c899ac1539839335bb5ffea0a9a8d4320cead254adb29f418c0c23127334', '2027-01-02 19:30:57.437802+00');
INSERT INTO handrail.audit_roster VALUES (2, 'hmac-sha256:bcf3888284facfc25d8b3f8b987e08956c721f60132a757c1c8e7d4f4202b6da');
INSERT INTO handrail.state VALUES ('\x6461792f323130302d30312d30312f7265616c', '\x7b202277726974657322203a20312c2022746f6f6c5f63616c6c7322203a2031207d', 4103179215.79955);
INSERT INTO handrail.state VALUES ('\x73796e632f3131333039', '\x', 0);
INSERT INTO handrail.state VALUES ('\x72756e2f352f6167656e742f7369676e6564', '\x7b22636f756e74657273223a7b22746f6f6c5f63616c6c73223a312c22777269746573223a317d2c2277696e646f77223a5b2234656230383061376261376137663561225d2c22726573756c7473223a7b2234656230383061376261376137663561223a22227d7d', 4105080015.803306);
INSERT INTO handrail.state VALUES ('\x6b696c6c', '\x7b22736f75726365223a22617069222c22726561736f6e223a22496e636964656e742037222c226174223a22323130302d30312d30315431323a30303a31362e3133385a227d', 1e+18);
INSERT INTO handrail.version VALUES (1);
SELECT pg_catalog.setval('handrail.audit_id_seq', 3, true);
ALTER TABLE ONLY handrail.audit_heads
    ADD CONSTRAINT audit_heads_pkey PRIMARY KEY (writer);
ALTER TABLE ONLY handrail.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY handrail.audit
    ADD CONSTRAINT audit_writer_seq_key UNIQUE (writer, seq);
ALTER TABLE ONLY handrail.state
    ADD CONSTRAINT state_pkey PRIMARY KEY (key);
