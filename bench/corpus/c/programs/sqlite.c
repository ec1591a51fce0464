/* Fills a database in memory, and runs joins, aggregates, window functions, updates and a rollback on it. */

#include "../workload.h"
#include "sqlite3.h"

static const char *const statements[] = {
    "select 1",
    "create index orders_by_customer on orders(customer, day)",
    "create index customers_by_name on customers(name collate nocase)",
    "select region, count(*), sum(quantity), round(avg(price), 3) from orders join customers c on c.id = customer"
    " group by region order by region",
    "select name, total from customers join (select customer, sum(quantity * price) total from orders group by 1)"
    " on id = customer order by total desc, name limit 50",
    "select count(*), max(note) from orders where note like '%the%ing%' or note glob '*[0-9].[0-9]*'",
    "select id, rank() over (partition by customer order by price desc, id), sum(quantity) over (order by id rows 5 preceding)"
    " from orders where id % 8 = 0",
    "select distinct strftime('%Y-%m', day * 86400, 'unixepoch'), upper(substr(note, 1, 1)) from orders order by 1, 2",
    "select json_extract(json_object('a', json_array(id, name)), '$.a[1]'), printf('%08.2f', id / 7.0) from customers",
    "with recursive steps(n, x) as (select 1, 27 union all select n + 1, (x * 31 + n) % 1009 from steps"
    " where n < (select count(*) from orders)) select sum(x), count(distinct x) from steps",
    "select count(*) from customers c where not exists (select 1 from orders where customer = c.id and quantity > 18)",
    "create trigger audit after update of price on orders begin insert into log values (old.id, new.price - old.price); end",
    "update orders set price = price * 1.5, note = replace(note, 'an', 'AN') where quantity % 3 = 0",
    "begin; delete from orders where customer % 2 = 0; select count(*) from orders; rollback",
    "select count(*), round(total(change), 1) from log",
    "pragma integrity_check",
    "select nothing from nowhere",
};

struct result {
    uint32_t rows, checksum;
};

static int take_row(void *context, int count, char **values, char **names) {
    struct result *result = context;
    result->rows++;
    for (int i = 0; i < count; i++) {
        result->checksum = values[i] ? mix_bytes(result->checksum, values[i], strlen(values[i])) : ~result->checksum;
    }
    return 0;
}

static void run(sqlite3 *db, const char *sql) {
    struct result result = {0, 0};
    int status = sqlite3_exec(db, sql, take_row, &result, NULL);
    printf("%-40.40s %u rows, checksum %08x, %s\n", sql, result.rows, result.checksum, status ? sqlite3_errmsg(db) : "ok");
}

static void fill(sqlite3 *db, int orders) {
    int customers = orders / 10 + 1;
    const char *text = sample_text(100100);
    uint64_t state = 3;
    sqlite3_stmt *insert;
    require(sqlite3_prepare_v2(db, "insert into customers values (?, trim(?), ?)", -1, &insert, NULL) == SQLITE_OK, "prepare");
    for (int id = 0; id < customers; id++) {
        sqlite3_bind_int(insert, 1, id);
        sqlite3_bind_text(insert, 2, text + next_random(&state) % 100000, 14, SQLITE_STATIC);
        sqlite3_bind_int(insert, 3, next_random(&state) % 12);
        require(sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK, "insert");
    }
    sqlite3_finalize(insert);
    require(sqlite3_prepare_v2(db, "insert into orders values (null, ?, ?, ?, ?, ?)", -1, &insert, NULL) == SQLITE_OK, "prepare");
    for (int id = 0; id < orders; id++) {
        sqlite3_bind_int(insert, 1, next_random(&state) % customers);
        sqlite3_bind_int(insert, 2, 15000 + next_random(&state) % 3000);
        sqlite3_bind_int(insert, 3, 1 + next_random(&state) % 20);
        sqlite3_bind_double(insert, 4, next_random(&state) % 40000 / 16.0);
        sqlite3_bind_text(insert, 5, text + next_random(&state) % 100000, 20 + id % 40, SQLITE_STATIC);
        require(sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK, "insert");
    }
    sqlite3_finalize(insert);
}

int main(int argc, char **argv) {
    sqlite3 *db;
    require(sqlite3_open(":memory:", &db) == SQLITE_OK, "open");
    run(db, "pragma temp_store = memory;"
            "create table customers(id integer primary key, name text, region int);"
            "create table orders(id integer primary key, customer int, day int, quantity int, price real, note text);"
            "create table log(id, change);"
            "begin");
    fill(db, scaled(argc, argv, 120000));
    run(db, "commit");
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) run(db, statements[i]);
    return sqlite3_close(db);
}
