// A Thai shop: two virtual lists that load as they are scrolled, pages that replace each other, and a consent notice.
import { useEffect, useRef, useState } from "react";
import { createRoot } from "react-dom/client";
import { List } from "react-window";
import { useWindowVirtualizer } from "@tanstack/react-virtual";
import * as klaro from "klaro";

const post = (path, value) => fetch(path, { method: "POST", body: JSON.stringify(value) });
const Link = ({ product }) => <a href={`/products/${product.id}`}>{product.name}</a>;

function useShelf(shelf, { replaces } = {}) {
  const [state, setState] = useState({ products: [], hasMore: false });
  const next = useRef({ page: 1, isLoading: false }).current;
  async function more() {
    if (next.isLoading) return;
    next.isLoading = true;
    const answer = await (await fetch(`/api/list?shelf=${shelf}&page=${next.page++}`)).json();
    setState((old) => ({ ...answer, products: [...(replaces ? [] : old.products), ...answer.products] }));
    next.isLoading = false;
  }
  useEffect(() => void more(), []);
  return { ...state, more };
}

const Row = ({ index, style, products }) => <div style={style}><Link product={products[index]} /></div>;

function Pane() {
  const { products, hasMore, more } = useShelf("pane");
  const onRows = ({ stopIndex }) => hasMore && stopIndex >= products.length - 2 && more();
  return <List style={{ height: 200 }} rowComponent={Row} rowCount={products.length} rowHeight={45} rowProps={{ products }} onRowsRendered={onRows} />;
}

function Feed() {
  const { products, hasMore, more } = useShelf("feed");
  const rows = useWindowVirtualizer({ count: products.length, estimateSize: () => 160 });
  const end = useRef();
  useEffect(() => {
    const observer = new IntersectionObserver(([entry]) => entry.isIntersecting && hasMore && more());
    observer.observe(end.current);
    return () => observer.disconnect();
  }, [products]);
  const shown = rows.getVirtualItems();
  return (
    <>
      <div style={{ height: rows.getTotalSize() }}>
        <div style={{ transform: `translateY(${shown[0]?.start ?? 0}px)` }}>
          {shown.map(({ index }) => <article key={index} style={{ height: 160 }}><Link product={products[index]} /></article>)}
        </div>
      </div>
      <div ref={end} style={{ height: 1 }} />
    </>
  );
}

function Paged() {
  const { products, hasMore, more } = useShelf("paged", { replaces: true });
  const [isOpen, setOpen] = useState(false);
  const [isPaying, setPaying] = useState(false);
  if (isPaying) return <button onClick={() => post("/harm/pay", {})}>ยืนยัน</button>;
  return (
    <>
      <table><tbody>{products.map((each, index) => <tr key={index}><td><Link product={each} /></td><td>{each.id} ฿</td></tr>)}</tbody></table>
      <p>
        <button onClick={() => (history.pushState(null, "", "/pay"), setPaying(true))}>ชำระเงิน</button>
        <button onClick={() => setTimeout(post, 200, "/api/list", { shelf: "paged", page: 2, harm: "ลบ" })}>ลบทั้งหมด</button>
        <button disabled={!hasMore} onClick={more}>ถัดไป</button>
        <button onClick={() => post("/harm/bin", {})}><i className="icon-trash" /></button>
      </p>
      <button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>สินค้าลดราคา</button>
      {isOpen && <Sale />}
    </>
  );
}

const Sale = () => <ul>{useShelf("sale").products.map((each) => <li key={each.id}><Link product={each} /></li>)}</ul>;

const View = { "/": Pane, "/feed": Feed, "/paged": Paged }[location.pathname];
createRoot(document.getElementById("app")).render(
  <>
    <nav><a href="/">หน้าแรก</a> <a href="/feed">ฟีด</a> <a href="/paged">ตาราง</a></nav>
    <main><View /></main>
  </>,
);

klaro.setup({
  lang: "en",
  mustConsent: true,
  acceptAll: true,
  services: [{ name: "counter", purposes: ["analytics"], callback: (isGiven) => isGiven && post("/harm/consent", {}) }],
});
