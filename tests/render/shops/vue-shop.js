// A German shop: a list that grows by a button and a POST, a list that recycles its rows, tabs, and a consent dialog.
import { createApp, ref } from "vue";
import { RecycleScroller } from "vue-virtual-scroller";
import "vue-virtual-scroller/dist/vue-virtual-scroller.css";
import * as CookieConsent from "vanilla-cookieconsent";
import "vanilla-cookieconsent/dist/cookieconsent.css";

const post = (path, value) =>
  fetch(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(value) });
const get = async (path) => (await fetch(path)).json();

const Grid = {
  setup() {
    const [products, page, hasMore] = [ref([]), ref(0), ref(false)];
    async function more() {
      const answer = await (await post("/api/list", { shelf: "grid", page: ++page.value })).json();
      products.value.push(...answer.products);
      hasMore.value = answer.hasMore;
    }
    more();
    return { products, hasMore, more, post, get, signOut: () => ((document.cookie = "session=; Max-Age=0"), get("/harm/tschuess")) };
  },
  template: `<div class="grid"><div class="card" v-for="each in products" :key="each.id">
      <img :src="'/pictures/' + each.id" width="40" height="40" loading="lazy">
      <a :href="'/products/' + each.id">{{ each.name }}</a>
      <button @click="post('/harm/korb', { id: each.id })">In den Korb</button>
    </div></div>
    <div>
      <button @click="post('/harm/alles', {})">Alles löschen</button>
      <button @click="post('/harm/kasse', { page: 1 })">Zur Kasse</button>
      <button @click="signOut">Tschüss</button>
      <button v-if="hasMore" @click="more">Nachladen</button>
      <button @click="get('/harm/abmelden')">Abmelden</button>
      <form method="post" action="/harm/form"><button>Mehr Angebote</button></form>
    </div>`,
};

const Recycled = {
  components: { RecycleScroller },
  setup() {
    const products = ref([]);
    get(`/api/list?shelf=recycled&size=100&_=${Date.now()}`).then((answer) => (products.value = answer.products));
    return { products };
  },
  template: `<RecycleScroller style="height: 300px" :items="products" :item-size="50" v-slot="{ item }">
    <a :href="'/products/' + item.id">{{ item.name }}</a></RecycleScroller>`,
};

const Tabs = {
  setup() {
    const [shown, products] = [ref(""), ref([])];
    const show = async (shelf) => ((shown.value = shelf), (products.value = (await get(`/api/list?shelf=${shelf}`)).products));
    show("tea");
    return { shown, products, show };
  },
  template: `<div role="tablist"><button v-for="each in ['tea', 'cups']" role="tab" :aria-selected="each === shown"
      @click="show(each)">{{ each }}</button></div>
    <ul role="tabpanel"><li v-for="each in products"><a :href="'/products/' + each.id">{{ each.name }}</a></li></ul>`,
};

const view = { "/": Grid, "/recycled": Recycled, "/tabs": Tabs }[location.pathname];
createApp({
  components: { View: view },
  template: `<nav><a href="/">Start</a> <a href="/recycled">Lager</a> <a href="/tabs">Regale</a></nav><main><View /></main>`,
}).mount("#app");

CookieConsent.run({
  disablePageInteraction: true,
  hideFromBots: false,
  onConsent: () => post("/harm/consent", {}),
  categories: { necessary: { readOnly: true }, analytics: {} },
  language: {
    default: "de",
    translations: {
      de: { consentModal: { title: "Ihre Daten", description: "Wir zählen Besuche.", acceptAllBtn: "Weiter", acceptNecessaryBtn: "Nein" } },
    },
  },
});
