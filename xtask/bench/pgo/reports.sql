-- Few large statements on a web server's log, with other tables and queries than the training.
CREATE TABLE pages (path TEXT PRIMARY KEY, section TEXT, bytes INTEGER) WITHOUT ROWID;
CREATE TABLE hits (at INTEGER, visitor INTEGER, path TEXT, status INTEGER, ms INTEGER);
WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 8999)
INSERT INTO pages SELECT '/docs/' || (i % 90) || '/' || i, char(97 + i % 26), i * 613 % 70001 FROM n;
WITH RECURSIVE n (i, r) AS (
    SELECT 1, 1 UNION ALL SELECT i + 1, r * 48271 % 2147483647 FROM n WHERE i < 200000
)
INSERT INTO hits
SELECT 1700000000 + i * 3, r % 20011, '/docs/' || (r % 9000 % 90) || '/' || (r % 9000),
    CASE WHEN r % 23 = 0 THEN 404 ELSE 200 END, r % 1499
FROM n;
CREATE INDEX hits_by_visitor ON hits (visitor, at);
SELECT section, sum(bytes), max(ms) FROM hits JOIN pages USING (path) WHERE status = 200
GROUP BY section HAVING count(*) > 10 ORDER BY 2 LIMIT 3;
SELECT count(*) FROM hits AS a JOIN hits AS b
ON b.visitor = a.visitor AND b.at BETWEEN a.at + 1 AND a.at + 60000 WHERE b.ms > a.ms;
CREATE TABLE hours (hour INTEGER, path TEXT, hits INTEGER, PRIMARY KEY (hour, path));
INSERT INTO hours SELECT at / 36000, path, 1 FROM hits WHERE ms < 900
ON CONFLICT DO UPDATE SET hits = hits + 1;
SELECT path, sum(hits) FROM hours GROUP BY path ORDER BY 2 DESC, 1 LIMIT 3;
DELETE FROM hits WHERE visitor IN (SELECT visitor FROM hits WHERE status = 404 AND ms > 700);
SELECT count(*), sum(length(upper(path))) FROM hits;
