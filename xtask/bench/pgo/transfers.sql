-- Many small statements of a bank, with other tables and queries than the training.
CREATE TABLE accounts (number TEXT PRIMARY KEY, branch INTEGER, balance INTEGER CHECK (balance >= 0));
CREATE TABLE branches (id INTEGER PRIMARY KEY, turnover INTEGER);
CREATE TABLE journal (account TEXT, amount INTEGER, note TEXT);
CREATE INDEX journal_by_account ON journal (account);
WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
INSERT INTO accounts SELECT 'A' || i, i % 50, 100000 FROM n;
INSERT INTO branches SELECT DISTINCT branch, 0 FROM accounts;
WITH RECURSIVE n (i, r) AS (
    SELECT 1, 1 UNION ALL SELECT i + 1, r * 48271 % 2147483647 FROM n WHERE i < 25000
)
SELECT replace(replace(
    'BEGIN;
    UPDATE accounts SET balance = balance - $amount WHERE number = $account AND balance > $amount;
    UPDATE branches SET turnover = turnover + $amount
    WHERE id = (SELECT branch FROM accounts WHERE number = $account);
    INSERT INTO journal VALUES ($account, -$amount, ''transfer'');
    SELECT count(*), sum(amount) FROM journal WHERE account = $account;
    COMMIT',
    '$amount', r % 997), '$account', quote('A' || (r % 10000))
) AS run FROM n;
SELECT sum(balance), (SELECT sum(turnover) FROM branches) FROM accounts;
