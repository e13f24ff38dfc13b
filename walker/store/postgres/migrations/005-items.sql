-- The visit's tag, which starts with its method, and as JSON what plugins emitted and what --extract found.
ALTER TABLE walker.results ADD tag text, ADD items text, ADD extracted text;
