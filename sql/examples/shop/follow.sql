-- What `make demo` runs in Freshet. The psql variable "upstream" is PostgreSQL's URL.

CREATE SOURCE shop WITH (connector = 'postgres-cdc', url = :'upstream');
IMPORT FOREIGN SCHEMA public FROM SERVER shop INTO public OPTIONS (views 'true');
