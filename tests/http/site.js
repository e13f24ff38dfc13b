// The site of test_contract.py, on Node's HTTP/2, which is nghttp2.
const [port, pem] = [process.argv[2], require("fs").readFileSync(process.argv[3])];
const options = { key: pem, cert: pem, allowHTTP1: true, settings: { maxConcurrentStreams: 8 } };

require("http2").createSecureServer(options, (request, response) => {
  const { headers, socket } = request;
  const answer = (body, more = {}, status = 200) => {
    response.writeHead(status, { "content-type": "text/html", "x-peer": socket.remotePort, ...more });
    response.end(body);
  };
  const drip = () => response.write("x".repeat(2048), (error) => error || setTimeout(drip, 200));
  const routes = {
    "/robots.txt": () => answer("", {}, 404),
    "/": () => answer([...Array(40).keys()].map((n) => `<a href=/page?${n}>.</a>`).join("")),
    "/page": () => setTimeout(answer, 50, "page"),
    "/echo": () => answer([request.method, headers.cookie, headers.authorization, headers["x-note"]].join("|")),
    "/cookie": () => answer("", { "set-cookie": ["a=1", "b=2"], location: "/echo" }, 302),
    "/large": () => answer(Buffer.alloc(20e6), { "content-type": "application/zip" }),
    "/packed": () => answer(require("zlib").gzipSync("packed ".repeat(100)), { "content-encoding": "gzip" }),
    "/silent": () => {},
    "/drip": () => (response.writeHead(200, { "content-type": "text/html" }), drip()),
    "/upload": () => {
      let size = 0;
      request.on("data", (data) => (size += data.length)).on("end", () => answer(`${size}`));
    },
  };
  routes[request.url.split("?")[0]]();
}).listen(port, "127.0.0.1");
