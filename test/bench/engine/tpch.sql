-- The queries of examples/tpch for Spark and DuckDB, in order. Each ends at a semicolon.
select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(l_extendedprice * (1 - l_discount)),
  sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
from lineitem where l_shipdate <= date '1998-09-02' group by 1, 2 order by 1, 2;

with offers as (
  select * from partsupp join supplier on ps_suppkey = s_suppkey join nation on s_nationkey = n_nationkey
  join region on n_regionkey = r_regionkey where r_name = 'EUROPE')
select s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
from part join offers on p_partkey = ps_partkey
where p_size = 15 and p_type like '%BRASS' and ps_supplycost = (select min(ps_supplycost) from offers where ps_partkey = p_partkey)
order by 1 desc, 3, 2, 4 limit 100;

select l_orderkey, sum(l_extendedprice * (1 - l_discount)), o_orderdate, o_shippriority
from customer join orders on c_custkey = o_custkey join lineitem on o_orderkey = l_orderkey
where c_mktsegment = 'BUILDING' and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
group by 1, 3, 4 order by 2 desc, 3 limit 10;

select o_orderpriority, count(*) from orders
where o_orderdate >= date '1993-07-01' and o_orderdate < date '1993-10-01'
  and exists (select 1 from lineitem where l_orderkey = o_orderkey and l_commitdate < l_receiptdate)
group by 1 order by 1;

select n_name, sum(l_extendedprice * (1 - l_discount))
from customer join orders on c_custkey = o_custkey join lineitem on o_orderkey = l_orderkey
join supplier on l_suppkey = s_suppkey and c_nationkey = s_nationkey
join nation on s_nationkey = n_nationkey join region on n_regionkey = r_regionkey
where r_name = 'ASIA' and o_orderdate >= date '1994-01-01' and o_orderdate < date '1995-01-01' group by 1 order by 2 desc;

select sum(l_extendedprice * l_discount) from lineitem
where l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01' and l_discount between 0.05 and 0.07 and l_quantity < 24;

select sn.n_name, cn.n_name, year(l_shipdate), sum(l_extendedprice * (1 - l_discount))
from supplier join lineitem on s_suppkey = l_suppkey join orders on l_orderkey = o_orderkey join customer on o_custkey = c_custkey
join nation sn on s_nationkey = sn.n_nationkey join nation cn on c_nationkey = cn.n_nationkey
where l_shipdate >= date '1995-01-01' and l_shipdate < date '1997-01-01'
  and (sn.n_name = 'FRANCE' and cn.n_name = 'GERMANY' or sn.n_name = 'GERMANY' and cn.n_name = 'FRANCE')
group by 1, 2, 3 order by 1, 2, 3;

select year(o_orderdate),
  sum(case when sn.n_name = 'BRAZIL' then l_extendedprice * (1 - l_discount) else 0 end) / sum(l_extendedprice * (1 - l_discount))
from part join lineitem on p_partkey = l_partkey join supplier on l_suppkey = s_suppkey join orders on l_orderkey = o_orderkey
join customer on o_custkey = c_custkey join nation cn on c_nationkey = cn.n_nationkey join region on cn.n_regionkey = r_regionkey
join nation sn on s_nationkey = sn.n_nationkey
where p_type = 'ECONOMY ANODIZED STEEL' and r_name = 'AMERICA' and o_orderdate >= date '1995-01-01' and o_orderdate < date '1997-01-01'
group by 1 order by 1;

select n_name, year(o_orderdate), sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity)
from part join lineitem on p_partkey = l_partkey join supplier on l_suppkey = s_suppkey
join partsupp on l_suppkey = ps_suppkey and l_partkey = ps_partkey join orders on l_orderkey = o_orderkey
join nation on s_nationkey = n_nationkey
where p_name like '%green%' group by 1, 2 order by 1, 2 desc;

select c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)), c_acctbal, n_name, c_address, c_phone, c_comment
from customer join orders on c_custkey = o_custkey join lineitem on o_orderkey = l_orderkey join nation on c_nationkey = n_nationkey
where o_orderdate >= date '1993-10-01' and o_orderdate < date '1994-01-01' and l_returnflag = 'R'
group by 1, 2, 4, 5, 6, 7, 8 order by 3 desc limit 20;

with stock as (
  select ps_partkey, ps_supplycost * ps_availqty as worth
  from partsupp join supplier on ps_suppkey = s_suppkey join nation on s_nationkey = n_nationkey where n_name = 'GERMANY')
select ps_partkey, sum(worth) from stock group by 1
having sum(worth) > (select sum(worth) from stock) / (select count(*) from supplier) order by 2 desc, 1;

select l_shipmode, sum(case when o_orderpriority in ('1-URGENT', '2-HIGH') then 1 else 0 end),
  sum(case when o_orderpriority not in ('1-URGENT', '2-HIGH') then 1 else 0 end)
from orders join lineitem on o_orderkey = l_orderkey
where l_shipmode in ('MAIL', 'SHIP') and l_receiptdate >= date '1994-01-01' and l_receiptdate < date '1995-01-01'
  and l_commitdate < l_receiptdate and l_shipdate < l_commitdate
group by 1 order by 1;

select c_count, count(*) from (
  select count(o_orderkey) as c_count
  from customer left join orders on c_custkey = o_custkey and o_comment not like '%special%requests%' group by c_custkey) counts
group by 1 order by 2 desc, 1 desc;

select 100 * sum(case when p_type like 'PROMO%' then l_extendedprice * (1 - l_discount) else 0 end) / sum(l_extendedprice * (1 - l_discount))
from lineitem join part on l_partkey = p_partkey where l_shipdate >= date '1995-09-01' and l_shipdate < date '1995-10-01';

with revenue as (
  select l_suppkey, sum(l_extendedprice * (1 - l_discount)) as total
  from lineitem where l_shipdate >= date '1996-01-01' and l_shipdate < date '1996-04-01' group by 1)
select s_suppkey, s_name, s_address, s_phone, total from supplier join revenue on s_suppkey = l_suppkey
where total = (select max(total) from revenue) order by 1;

select p_brand, p_type, p_size, count(distinct ps_suppkey) from partsupp join part on ps_partkey = p_partkey
where p_brand <> 'Brand#45' and p_type not like 'MEDIUM POLISHED%' and p_size in (49, 14, 23, 45, 19, 3, 36, 9)
  and not exists (select 1 from supplier where s_suppkey = ps_suppkey and s_comment like '%Customer%Complaints%')
group by 1, 2, 3 order by 4 desc, 1, 2, 3;

select sum(l_extendedprice) / 7 from lineitem join part on l_partkey = p_partkey
where p_brand = 'Brand#23' and p_container = 'MED BOX'
  and l_quantity < (select 0.2 * avg(l_quantity) from lineitem where l_partkey = p_partkey);

select c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
from customer join orders on c_custkey = o_custkey join lineitem on o_orderkey = l_orderkey
where o_orderkey in (select l_orderkey from lineitem group by 1 having sum(l_quantity) > 300)
group by 1, 2, 3, 4, 5 order by 5 desc, 4 limit 100;

select sum(l_extendedprice * (1 - l_discount)) from lineitem join part on l_partkey = p_partkey
where l_shipmode in ('AIR', 'AIR REG') and l_shipinstruct = 'DELIVER IN PERSON' and (
  p_brand = 'Brand#12' and p_container in ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG') and l_quantity between 1 and 11 and p_size between 1 and 5
  or p_brand = 'Brand#23' and p_container in ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK') and l_quantity between 10 and 20 and p_size between 1 and 10
  or p_brand = 'Brand#34' and p_container in ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG') and l_quantity between 20 and 30 and p_size between 1 and 15);

select s_name, s_address from supplier join nation on s_nationkey = n_nationkey
where n_name = 'CANADA' and s_suppkey in (
  select ps_suppkey from partsupp
  where ps_partkey in (select p_partkey from part where p_name like 'forest%') and ps_availqty > (
    select 0.5 * sum(l_quantity) from lineitem
    where l_partkey = ps_partkey and l_suppkey = ps_suppkey and l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'))
order by 1;

select s_name, count(*)
from supplier join nation on s_nationkey = n_nationkey join lineitem mine on s_suppkey = l_suppkey join orders on l_orderkey = o_orderkey
where n_name = 'SAUDI ARABIA' and l_receiptdate > l_commitdate and o_orderstatus = 'F'
  and exists (select 1 from lineitem where l_orderkey = mine.l_orderkey and l_suppkey <> mine.l_suppkey)
  and not exists (select 1 from lineitem where l_orderkey = mine.l_orderkey and l_suppkey <> mine.l_suppkey and l_receiptdate > l_commitdate)
group by 1 order by 2 desc, 1 limit 100;

with chosen as (
  select c_custkey, c_acctbal, substring(c_phone, 1, 2) as cntrycode from customer
  where substring(c_phone, 1, 2) in ('13', '31', '23', '29', '30', '18', '17'))
select cntrycode, count(*), sum(c_acctbal) from chosen
where c_acctbal > (select avg(c_acctbal) from chosen where c_acctbal > 0) and not exists (select 1 from orders where o_custkey = c_custkey)
group by 1 order by 1;
