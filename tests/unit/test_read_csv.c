/* CSV files as people, vendors and spreadsheets save them. */
#include "tests/unit/test_read.h"

static const char two_bars[] = "open close | 2024-01-15 1.5 2 | 2024-01-16 3 4.25";

static void separators_and_line_ends(void **state)
{
    (void)state;
    expect("date,open,close\n2024-01-15,1.5,2\n2024-01-16,3,4.25", two_bars);
    expect("date;open;close\r\n2024-01-15;1,5;2\r\n2024-01-16;3;4,25\r\n", two_bars);
    expect("date\topen\tclose\r2024-01-15\t1.5\t2\r2024-01-16\t3\t4.25\r", two_bars);
    expect("date|open|close\n2024-01-15|1.5|2\n2024-01-16|3|4.25\n\x1A", two_bars);
    expect("  date  open close\n2024-01-15   1.5  2\n2024-01-16     3  4.25 \n", two_bars);
    expect("\uFEFF\"DATE\", \"Open\" , CLOSE\n\n2024-01-15, 1.5, 2\r\r\n  \n,,\n2024-01-16, \" 3\", 4.25\n",
           two_bars);
    expect("date,open,close,\n2024-01-15,1.5,2,\n2024-01-16,3,4.25,,,\n", two_bars);
    expect("date,open,close\n2024-01-15,\"1,5\",2\n2024-01-16,3,\"4,25\"\n", two_bars);
    expect("# open close\n1.5e+00 2.0e+00\n", "open close | 1.5 2");
    expect("1 100.5\n2 101.5\n", "buf0 buf1 | 1 100.5 | 2 101.5");
    expect("close\n1 100.5\n", "close | 1100.5");
    expect("close\n1,5\n2,25\n", "close | 1.5 | 2.25");
    expect("My data\na,b\n1,5\n2,25\n", "a b | 1 5 | 2 25");
}

static void titles_and_headers(void **state)
{
    (void)state;
    expect("sep=;\nPrices of \"ACME\", daily\nRows;2\nDate;2024-02-01\n\nDate;Open;Close\n"
           "2024-01-15;1.5;2\n2024-01-16;3;4.25\n",
           two_bars);
    expect("Report,,\n2024-02-01,,\n,,\ndate,open,close\n,USD,USD\n2024-01-15,1.5,2\n2024-01-16,3,4.25\n",
           two_bars);
    expect("Ticker,7203.T,7203.T\nPrice,Open,Close\nDate,,\n2024-01-15,1.5,2\n2024-01-16,3,4.25\n", two_bars);
    expect("# date,open,close\n2024-01-15,1.5,2\n# a holiday\n2024-01-16,3,4.25\n", two_bars);
    expect("\"Open\",\"Close\"\n\"2024-01-15\",1.5,2\n\"2024-01-16\",3,4.25\n", two_bars);
    expect("\"x\",\"y\"\n\"1\",5,6\n\"2\",7,8\n", "x y | 5 6 | 7 8");
    expect(",0,1\n0,5,6\n1,7,8\n", "buf0 buf1 | 5 6 | 7 8");
    expect("0,1\n5.5,6\n7,8\n", "buf0 buf1 | 5.5 6 | 7 8");
    expect("0,1\n2,3\n", "buf0 buf1 | 0 1 | 2 3");
}

static void footers_and_repeated_headers(void **state)
{
    (void)state;
    expect("date,close\n2024-01-15,1\ndate,close\n2024-01-16,2\nTotal,3\nFrom a vendor, with thanks, 2024\n",
           ":3: warning: no date, so no bar, in 3 rows, from this one: 'date'\n"
           "close | 2024-01-15 1 | 2024-01-16 2");
    expect("date,close\n2024-01-15,1\n,2\n2024-01-17,3\n", ":3: error: the row has no date");
    expect("date,close\n2024-01-15,1\nsoon,2\n2024-01-17,3\n", ":3: error: 'soon' is not a date*");
}

static void column_names(void **state)
{
    (void)state;
    expect("Adj Close,EMA,ema,EMA_2,Change %,Größe,终值,Close\n1,2,3,4,5,6,7,8\n",
           "adj_close ema ema_2 ema_2_2 change gr_e buf6 close | 1 2 3 4 5 6 7 8");
    expect("Close/Last,Vol.\n1,2\n", "close volume | 1 2");
    expect("Price,Close\n1,2\n", "price close | 1 2");
    expect("o,h,l,c,v\n2,3,1,2,9\n", "open high low close volume | 2 3 1 2 9");
    expect("A.Open,A.High,A.Low,A.Close,A.Volume\n2,3,1,2,9\n", "open high low close volume | 2 3 1 2 9");
    expect("a_high,a_close,b_high,b_close\n1,2,3,4\n", "a_high a_close b_high b_close | 1 2 3 4");
    expect("close,<TICKVOL>,<VOL>\n1,2,0\n", "close volume vol | 1 2 0");
    expect("close,<TICKVOL>,<VOL>\n1,2,3\n", "close tickvol volume | 1 2 3");
    expect("close,open interest,52w high\n1,2,3\n", "close open_interest 52w_high | 1 2 3");
    expect("open,adj close\n1,2\n", ": warning: 'adj_close' serves as close*\nopen close | 1 2");
}

static void former_names_still_work(void **state)
{
    (void)state;
    const char text[] = "Date,Open,Price\n2024-01-15,1,2\n";
    char *path = scratch_file(".csv", text, strlen(text));
    gk_context *ctx = gk_context_new();
    gk_table *table;
    assert_int_equal(gk_table_read(ctx, path, NULL, &table), GK_OK);
    assert_int_equal(gk_table_find(table, "close"), 1);
    assert_int_equal(gk_table_find(table, "price"), 1);
    assert_int_equal(gk_table_find(table, "last"), -1);
    assert_int_equal(gk_table_find(table, "date"), -1);
    assert_false(table->headerless);
    gk_table_free(table);

    assert_int_equal(gk_table_new(ctx, "frame", 1, &table), GK_OK);
    assert_int_equal(gk_table_add(table, "Close/Last", GK_F64, &(double){1}), GK_OK);
    assert_int_equal(gk_table_find(table, "close"), 0);
    gk_table_free(table);
    gk_context_free(ctx);
    discard(path);
}

static void columns_that_are_not_data(void **state)
{
    (void)state;
    expect(",date,open,close\n7,2024-01-15,1.5,2\n3,2024-01-16,3,4.25\n", two_bars);
    expect("Lfd,date,symbol,open,close\n1,2024-01-15,AB,1.5,2\n2,2024-01-16,AB,3,4.25\n", two_bars);
    expect("#,unix,date,open,close\n1,1705276800,2024-01-15,1.5,2\n2,1705363200,2024-01-16,3,4.25\n",
           two_bars);
    expect("bar,x\n0,5\n1,6\n", "x | 5 | 6");
    expect("time,x\n0,5\n1,6\n", "x | 5 | 6");
    expect("x,y\n1,5\n2,6\n", "x y | 1 5 | 2 6");
    expect("index,y\n4700,5\n4800,6\n", "index y | 4700 5 | 4800 6");
    expect("volume,close\n1705276800,5\n1705363200,6\n", "volume close | 1705276800 5 | 1705363200 6");
    expect("Datum,close\n2 Okt 2024,5\n1 Okt 2024,6\n", "close | 2024-10-01 6 | 2024-10-02 5");
    expect("when,close\n2 Xyz 2024,5\n1 Xyz 2024,6\n", ":2: warning: column 1 is left out*\nclose | 5 | 6");
    expect("time,close\n09:30,5\n09:31,6\n", ":2: warning: column 1 has times of day*\nclose | 5 | 6");
}

static void no_header(void **state)
{
    (void)state;
    expect("1000000001\n1000000002\n", "close | 1000000001 | 1000000002");
    expect("Prices\n2024-01-15,5\n", "close | 2024-01-15 5");
    expect("0,2024-01-15,2,3,1,2,70,4\n", "open high low close volume buf5 | 2024-01-15 2 3 1 2 70 4");
    expect("1705276800,2,3,1,2,2.5,70\n", "open high low close buf4 buf5 | 2024-01-15 2 3 1 2 2.5 70");
    expect("1705276800,1,3,2,2,70\n", "buf0 buf1 buf2 buf3 buf4 | 2024-01-15 1 3 2 2 70");
    expect("1705276800000,2,3,1,2,70,1705280399999,8\n",
           "open high low close volume buf5 | 2024-01-15 2 3 1 2 70 8");
    expect("1,,3,\n4,,6,\n", "buf0 buf1 buf2 | 1 nan 3 | 4 nan 6");
    expect("2024-13-45,5\n2024-01-16,6\n", ":1: error: '2024-13-45' is not a date*");
}

static void columns_option(void **state)
{
    (void)state;
    const char german[] = "Datum;Eröffnung;Schluss\n15.01.2024;1,5;2\n16.01.2024;3;4,25\n";
    expect_with(OPTIONS("columns", "date,open,close"), german, two_bars);
    expect_with(OPTIONS("columns", "Open, Close"), german, two_bars);
    expect_with(OPTIONS("columns", "_,_,close"), german, "close | 2 | 4.25");
    expect_with(OPTIONS("columns", "close"), german, ":2: error: --columns must name all 3 columns*");
    expect_with(OPTIONS("columns", "date,close"), german, ":2: error: --columns must name all 3 columns*");
    expect_with(OPTIONS("columns", "a,b"), "1,2\n3,4\n", "a b | 1 2 | 3 4");
    expect_with(OPTIONS("columns", "a,,b"), german, "status 2: --columns takes names*");
}

static void missing_values(void **state)
{
    (void)state;
    expect("date,open,high,low,close,volume\n2024-01-02,10,11,9,10,\n",
           "open high low close volume | 2024-01-02 10 11 9 10 nan");
    expect("date,open,close,volume\n2024-01-01,null,null,null\n2024-01-02,-,#N/A,0\n2024-01-03,NaN,1,N/A\n"
           "2024-01-04\n",
           "open close volume | 2024-01-03 nan 1 nan");
    expect("close\nnan\n2\nNaN\nnull\n\n4\n", "close | nan | 2 | nan | 4");
    expect("date,close\n2024-01-01,null\n", ": error: the file has no bars*");
    expect("date,close\n", ": error: the file has no bars*");
    expect("2024-01-04\n", ":1: error: the file has no column of numbers");
    expect("\n\n", ": error: the file is empty");
}

static void decimal_marks(void **state)
{
    (void)state;
    expect("a;b\n1.234,5;1.234\n", "a b | 1234.5 1234");
    expect("a;b\n1,234.5;1,234\n", "a b | 1234.5 1234");
    expect("a,b\n1.234,5\n", "a b | 1.234 5");
    expect("a;b\n1,234;5\n", ":2: warning: no cell shows which mark is decimal*\na b | 1.234 5");
    expect("a,b\n\"1,234\",5\n", ":2: warning: no cell shows which mark is decimal*\na b | 1234 5");
    expect("a;b\n1,5;2,5\n1.5;2,5\n", ":3: error: '1.5' in column 'a' is not a number, as other cells have*");
}

static void faulty_rows(void **state)
{
    (void)state;
    expect("date,close\n2024-01-01,oops\n2024-01-02,2\n",
           ":2: error: 'oops' in column 'close' is not a number");
    expect("x\n1\n\n2O\n3\n", ":4: error: '2O' in column 'x' is not a number");
    expect("close\nabc\n1\n3\n", ":2: error: 'abc' in column 'close' is not a number");
    expect("x,y\n1,2\n3,\x1B[2J\n", ":3: error: '?[2J' in column 'y' is not a number");
    expect("date,close\n2024-01-01,999.5\n2024-01-02,1,000.5\n", ":3: error: the row has 3 cells*");
    expect("a,b,c\n1,2,3\n4,5", ":3: warning: fewer than 3 cells in this row*\na b c | 1 2 3 | 4 5 nan");
    expect("a,b\n1,x\n2,\"y\n3,z\n", ":3: error: a quote opens in this row and is never closed");
    expect("a,b\n1,\"x\nw,y\"\n3,z\n", ":2: warning: a quoted cell takes in the lines below*\na | 1 | 3");
    expect("high,low\n2,1\n1,2\n1,3\n",
           ":3: warning: the high is below the low on 2 bars, first here\nhigh low | 2 1 | 1 2 | 1 3");
}

static void order_of_rows(void **state)
{
    (void)state;
    expect("date,open,close\n2024-01-16,3,4.25\n2024-01-15,1.5,2\n", two_bars);
    expect("date,x\n2024-01-01,1\n2024-01-03,1\n\n2024-01-02,1\n2024-01-04,1\n",
           ":5: error: rows are out of order: 2024-01-02 follows 2024-01-03 on line 3, in a file that runs "
           "oldest "
           "first");
    expect("date,x\n2024-01-03 10:00,1\n2024-01-03 10:00,2\n",
           ":3: error: two rows have the same time: 2024-01-03 10:00:00 is also on line 2*");
    expect("t,x\n2024-11-03 01:30-04:00,1\n2024-11-03 01:30-05:00,2\n",
           "x | 2024-11-03T01:30-4 1 | 2024-11-03T01:30-5 2");
    expect("t,x\n2024-11-03 01:30Z,1\n2024-11-03 02:30,2\n", ":3: error: this time has no zone*");
}

static void day_and_month(void **state)
{
    (void)state;
    const char unclear[] = "date,x\n01/02/2024,1\n01/03/2024,2\n";
    expect(unclear, ":2: error: day and month cannot be told apart in '01/02/2024' or on any other row: pass "
                    "--date-format dmy or mdy");
    expect_with(OPTIONS("date-format", "mdy"), unclear, "x | 2024-01-02 1 | 2024-01-03 2");
    expect_with(OPTIONS("date-format", "%d/%m/%Y"), unclear, "x | 2024-02-01 1 | 2024-03-01 2");
    expect_with(OPTIONS("date-format", "%Y-%m-%d"), unclear, ":2: error: '01/02/2024' does not match*");
    expect_with(OPTIONS("date-format", "DD/MM"), unclear, "status 2: --date-format must be*");
    expect("date,x\n1/2/2024,1\n13/2/2024,2\n", "x | 2024-02-01 1 | 2024-02-13 2");
    expect("date,x\n1/11/2024,1\n1/12/2024,2\n2/1/2024,3\n",
           "x | 2024-01-11 1 | 2024-01-12 2 | 2024-02-01 3");
    expect("date,x\n13/1/2024,1\n1/14/2024,2\n", ":3: error: 01/14/2024 is no day in the order dmy*");
    expect("date,x\n01.07.2020,1\n02.07.2020,2\n", "x | 2020-07-01 1 | 2020-07-02 2");
    expect("date,x\n01.07.2020,1\n01.08.2020,2\n",
           ":2: warning: '01.07.2020' is read day first*\nx | 2020-07-01 1 | 2020-08-01 2");
    expect("date,x\n15/01/99,1\n16/01/00,2\n", "x | 1999-01-15 1 | 2000-01-16 2");
    expect("date,x\n15/01/24,1\n16/01/24,2\n", "x | 2024-01-15 1 | 2024-01-16 2");
    expect("date,x\n24/01/15,1\n24/01/16,2\n", ":2: error: the year may come first*");
    expect_with(OPTIONS("date-format", "ymd"), "date,x\n24/01/15,1\n", "x | 2024-01-15 1");
}

static void times_in_two_columns(void **state)
{
    (void)state;
    const char wanted[] = "close | 2024-01-15T09:30 1 | 2024-01-15T13:00 2";
    expect("Date,Time,Close\n01/15/2024,9:30 AM,1\n01/15/2024,1:00 PM,2\n", wanted);
    expect("Zeit,Tag,Close\n09:30,2024-01-15 00:00:00,1\n13:00,2024-01-15 00:00:00,2\n", wanted);
    expect("<DATE>,<TIME>,<CLOSE>\n20240115,93000,1\n20240115,130000,2\n", wanted);
    expect("date,time,close\n20240115,930,1\n20240115,1300,2\n", wanted);
    expect("20240115,093000,1\n20240115,130000,2\n", wanted);
    expect_with(OPTIONS("date-format", "%y%m%d %H.%M"), "date,time,close\n240115,09.30,1\n240115,13.00,2\n",
                wanted);
    expect("date,time,close\n2024-01-15,09:30,1\n2024-01-15,25:00,2\n",
           ":3: error: '2024-01-15 25:00' is not*");
}

static void times_as_numbers(void **state)
{
    (void)state;
    expect("time,x\n1705276800.25,1\n", "x | 2024-01-15T00:00:0.25 1");
    expect("time,x\n1705276800000000001,1\n", "x | 2024-01-15T00:00:1e-09 1");
    expect("time,x\n1.7052768e+09,1\n", "x | 2024-01-15 1");
    expect("time,x\n-631152000000,1\n0,2\n1209600000,3\n", "x | 1950-01-01 1 | 1970-01-01 2 | 1970-01-15 3");
    expect("1735603200000,1\n1735689600000000,2\n", "close | 2024-12-31 1 | 2025-01-01 2");
    expect("date,x\n202401150930,1\n", "x | 2024-01-15T09:30 1");
    expect("date,x\n45306.5,1\n",
           ":2: warning: '45306.5' is read as a spreadsheet's*\nx | 2024-01-15T12:00 1");
    expect(",x\n45309,1\n45306,2\n", ":2: warning: '45309' is read as*\nx | 2024-01-15 2 | 2024-01-18 1");
    expect("date,x\n240116,1\n240115,2\n", ":2: error: '240116' is not a date*");
    expect_with(OPTIONS("date-format", "%y%m%d"), "date,x\n240115,1\n", "x | 2024-01-15 1");
}

static void encodings(void **state)
{
    (void)state;
    const char latin[] = "a,b\n1,2\n3,\xA3"
                         "4\n";
    const char wide[] = "\xFF\xFEx\0\n\0"
                        "5\0\n\0";
    expect(latin, ":3: error: this is not UTF-8 text: name its encoding, as in --encoding*");
    expect_with(OPTIONS("encoding", "cp1252"), latin, "a b | 1 2 | 3 4");
    expect_with(OPTIONS("encoding", "ascii"), latin, ":3: error: this is not ascii text*");
    expect_with(OPTIONS("encoding", "runes"), latin, "status 2: --encoding 'runes' is not known*");
    expect_bytes(".csv", wide, sizeof wide - 1, NULL, ":1: error: this is not UTF-8 text*");
    expect_bytes(".csv", wide, sizeof wide - 1, OPTIONS("encoding", "utf-16"), "x | 5");
    expect_bytes(".csv", "x\n1\n2\0\n", 7, NULL, ":3: error: this is not UTF-8 text*");
    expect("x\n1\n2\xE2\x82", ":3: error: this is not UTF-8 text*");
}

static void plain_tables(void **state)
{
    (void)state;
    const char *const *plain = OPTIONS("plain", "1");
    expect_with(plain, "symbol,id,fastLen,price,time\nAB,1,5,nan,20240102\nAB,2,5,3,20240101\n",
                "id fastLen price time | 1 5 nan 20240102 | 2 5 3 20240101");
    expect_with(plain, "a;b\n1,5;2\n2,5;2O\n", ":3: warning: column 'b' is left out*\na | 1.5 | 2.5");
    expect_with(plain, "a,a\n1,2\n", ":1: error: two columns are named 'a'");
    expect_with(plain, "1,2\n3,4\n", ":1: error: the first row must name the columns");
    expect_with(plain, "a,b\n", ":1: error: no rows follow the header");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(separators_and_line_ends),
        cmocka_unit_test(titles_and_headers),
        cmocka_unit_test(footers_and_repeated_headers),
        cmocka_unit_test(column_names),
        cmocka_unit_test(former_names_still_work),
        cmocka_unit_test(columns_that_are_not_data),
        cmocka_unit_test(no_header),
        cmocka_unit_test(columns_option),
        cmocka_unit_test(missing_values),
        cmocka_unit_test(decimal_marks),
        cmocka_unit_test(faulty_rows),
        cmocka_unit_test(order_of_rows),
        cmocka_unit_test(day_and_month),
        cmocka_unit_test(times_in_two_columns),
        cmocka_unit_test(times_as_numbers),
        cmocka_unit_test(encodings),
        cmocka_unit_test(plain_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
