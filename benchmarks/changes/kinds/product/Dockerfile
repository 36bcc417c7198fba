FROM python:3.11-slim
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY shop shop
COPY locales locales
COPY migrations migrations
ENV SHOP_DB=/data/shop.db SHOP_HOST=0.0.0.0
VOLUME /data
EXPOSE 8000
CMD ["sh", "-c", "python -m shop.migrate && exec python -m shop.server 8000"]
