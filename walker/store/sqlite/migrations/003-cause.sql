-- The class of a result's error. See causeOf in store/rows.py.
ALTER TABLE results ADD cause TEXT;
