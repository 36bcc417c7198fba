"""The basket travels in the address, as items=ID:QUANTITY,ID:QUANTITY."""
from shop import catalog

MAX_QUANTITY=20

def parse_items( text ):
  items={}
  for part in text.split(','):
    product_id,_,quantity=part.partition(':')
    if not (product_id.isdecimal() and quantity.isdecimal()): continue
    key=int(product_id)
    if int(quantity)>0:
      items[key]=min(items.get(key,0)+int(quantity),MAX_QUANTITY)
  return items
def load_lines(conn,text):
  lines=[]
  for product_id,quantity in parse_items(text).items():
    product=catalog.get_product(conn,product_id)
    if product is None: continue
    line={'id':product_id,'name':product['name'],'price_cents':product['price_cents'],'quantity':quantity,'short':False}
    if quantity>product['stock']:
      line['short']=True
      line['quantity']=product['stock']
    lines.append(line)
  return lines
