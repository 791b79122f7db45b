UPDATE pg_database SET datistemplate = false; -- only the "postgres" database is used, and a third is quicker to copy
DROP DATABASE template0;
DROP DATABASE template1;
