.PHONY: install test migrate seed serve

install:
	python -m pip install -r requirements.txt

test:
	python -m unittest

migrate:
	python -m shop.migrate

seed: migrate
	python -m shop.seed

serve:
	python -m shop.server 8000
