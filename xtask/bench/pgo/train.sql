-- A shop: orders are loaded, indexed, summed up, changed and deleted, and then taken one by one.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL, day INTEGER);
CREATE INDEX orders_by_customer ON orders (customer, day);
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 15000)
INSERT INTO customers SELECT i, printf('customer %d', i * 7919 % 100003), i % 37 FROM n;
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 120000)
INSERT INTO orders
SELECT i, i * 104729 % 15000 + 1, 'item-' || (i * 31 % 5003), i % 997 / 10.0, i / 320 FROM n;
CREATE INDEX orders_by_item ON orders (item);
SELECT region, count(*), sum(price) FROM orders JOIN customers ON customers.id = customer
GROUP BY region ORDER BY 3 DESC LIMIT 3;
SELECT item, avg(price) FROM orders WHERE item LIKE '%1%' GROUP BY item ORDER BY 2, 1 LIMIT 3;
SELECT count(*) FROM customers
WHERE (SELECT max(price) FROM orders WHERE customer = customers.id AND day > 100) > 90;
UPDATE orders SET price = price * 1.1, day = day + 1 WHERE id % 3 = 0;
SELECT count(DISTINCT substr(name, 10, 3) || day) FROM customers
JOIN orders ON customer = customers.id WHERE region < 20;
DELETE FROM orders WHERE day % 4 = 0;
SELECT count(*), min(item), max(price) FROM orders;
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 25000)
SELECT printf(
    'INSERT INTO orders (customer, item, price, day) VALUES (%d, %Q, %d.5, 400);
    SELECT name, item, price FROM customers, orders
    WHERE customers.id = %d AND customer = customers.id ORDER BY day DESC LIMIT 2;
    UPDATE customers SET region = region + 1 WHERE id = %d;
    DELETE FROM orders WHERE id = %d',
    i * 13 % 15000, 'item-' || i % 700, i % 90, i * 7 % 15000, i * 3 % 15000, i * 4
) AS run FROM n;
